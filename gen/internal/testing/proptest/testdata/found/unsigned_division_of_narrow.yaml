dims: {N: dynamic}
buffers:
  x: {type: i16, shape: [N, 16], role: in}
  q: {type: u32, shape: [N, 16], role: out}
rules:
  divide: q[i, j] = u32(x[i, j]) / (u32(x[i, 15-j]) | 1)
