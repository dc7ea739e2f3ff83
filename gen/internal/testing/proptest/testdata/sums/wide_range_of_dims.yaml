dims: {N: dynamic}
buffers:
  m: {type: f32, role: out}
rules:
  add: m = mean(f32(k % 2) for k in N * N)
