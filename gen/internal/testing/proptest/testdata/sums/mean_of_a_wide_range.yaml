params: {lo: i32, hi: i32}
buffers:
  m: {type: f32, role: out}
rules:
  add: m = mean(f32(k < 0) for k in range(lo, hi))
