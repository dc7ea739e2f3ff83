params: {lo: i32, hi: i32}
buffers:
  x: {type: f32, shape: [4], role: state, boundary: zero}
rules:
  add: x[i] = 1 for i in range(lo, hi) if 0 <= i && i < 4
