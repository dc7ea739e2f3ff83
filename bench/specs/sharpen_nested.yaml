# sharpen.yaml in one statement.
dims: {H: 8192, W: 8192}
consts:
  tap: [1.0/256, 8.0/256, 28.0/256, 56.0/256, 70.0/256, 56.0/256, 28.0/256, 8.0/256, 1.0/256]
buffers:
  image: {type: u8, shape: [H, W, 4], role: in, boundary: clamp}
  sharp: {type: u8, shape: [H, W, 4], role: out}
rules:
  blend: |
    sharp[i, j, c] = u8(round(2 * f32(image[i, j, c]) -
      sum(tap[s] * sum(tap[t] * f32(image[i+s-4, j+t-4, c]) for t) for s)))
