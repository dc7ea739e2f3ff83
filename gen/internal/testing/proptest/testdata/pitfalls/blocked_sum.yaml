# A running f32 sum of these is off by one part in a hundred.
dims: {N: 2000003}
buffers:
  x: {type: f32, shape: [2], role: in}
  total: {type: f32, role: out}
  accumulated: {type: f32, role: out}
rules:
  main: |
    total = sum(x[i % 2] for i in N)
    accumulated += x[i % 2] for i in N
