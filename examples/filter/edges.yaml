# Finds the edges in an image: grey, blur, Sobel, threshold.
dims: {H: dynamic, W: dynamic}
shapes:
  Plane: [H, W]
consts:
  binomial: [1, 4, 6, 4, 1]
  smooth: [1, 2, 1]
params:
  threshold: {type: f32, default: 12} # the least slope of an edge, in grey levels a pixel
buffers:
  pixels:  {type: u8, shape: [H, W, 4], role: in}
  grey:    {type: u8, shape: Plane, boundary: clamp}
  across:  {type: i32, shape: Plane, boundary: clamp}
  blurred: {type: u8, shape: Plane, boundary: clamp}
  drawing: {type: u8, shape: Plane, role: out}
  inked:   {type: i32, role: out}
rules:
  desaturate: grey[i, j] = (77 * pixels[i, j, 0] + 150 * pixels[i, j, 1] + 29 * pixels[i, j, 2] + 128) / 256
  blur: |
    across[i, j] = sum(binomial[k] * grey[i, j+k-2] for k)
    blurred[i, j] = (sum(binomial[k] * across[i+k-2, j] for k) + 128) / 256
  sobel: |
    dx[i, j] = f32(sum(smooth[k] * (blurred[i+k-1, j+1] - blurred[i+k-1, j-1]) for k)) / 8 for i in H, j in W
    dy[i, j] = f32(sum(smooth[k] * (blurred[i+1, j+k-1] - blurred[i-1, j+k-1]) for k)) / 8 for i in H, j in W
  threshold: |
    edge = dx * dx + dy * dy >= threshold * threshold
    drawing = select(edge, 0, 255)
    inked = count(edge)
programs:
  trace: [desaturate, blur, sobel, threshold]
