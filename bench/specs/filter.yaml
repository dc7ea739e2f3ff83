# A bank of 3 by 3 filters on a batch of small images.
dims: {B: 256, S: 28, C: 32}
buffers:
  img: {type: f32, shape: [B, S, S], role: in, boundary: zero}
  w:   {type: f32, shape: [C, 3, 3], role: in}
  z:   {type: f32, shape: [B, C, S, S], role: out}
rules:
  apply: z[n, o, y, x] = sum(w[o, i, j] * img[n, y+i-1, x+j-1] for i, j) for y in S, x in S
