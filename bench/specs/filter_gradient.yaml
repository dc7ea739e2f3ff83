# The gradient of the weights in filter.yaml: long sums with few results.
dims: {B: 256, S: 28, C: 32}
buffers:
  img: {type: f32, shape: [B, S, S], role: in, boundary: zero}
  dz:  {type: f32, shape: [B, C, S, S], role: in}
  gw:  {type: f32, shape: [C, 3, 3], role: out}
rules:
  grad: gw[o, i, j] = sum(dz[n, o, y, x] * img[n, y+i-1, x+j-1] for n, y, x)
