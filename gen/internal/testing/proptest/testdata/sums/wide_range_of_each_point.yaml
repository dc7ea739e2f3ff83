params: {lo: i32, hi: i32}
buffers:
  x: {type: f32, shape: [4], role: state, boundary: zero}
rules:
  add: x[i] = sum(x[i+k] for k in range(lo, hi))
