dims: {N: dynamic}
buffers:
  m: {type: f32, role: out}
rules:
  add: m = mean(f32((i + j) & 1) for i in N for j in i)
