# sharpen.yaml with a plane for each channel.
dims: {H: 8192, W: 8192}
consts:
  tap: [1.0/256, 8.0/256, 28.0/256, 56.0/256, 70.0/256, 56.0/256, 28.0/256, 8.0/256, 1.0/256]
buffers:
  image:  {type: u8, shape: [4, H, W], role: in, boundary: clamp}
  across: {type: f32, shape: [4, H, W], boundary: clamp}
  sharp:  {type: u8, shape: [4, H, W], role: out}
rules:
  blur: |
    across[c, i, j] = sum(tap[t] * f32(image[c, i, j+t-4]) for t)
    soft[c, i, j] = sum(tap[t] * across[c, i+t-4, j] for t) for i in H
  blend: sharp = u8(round(2 * f32(image) - soft))
