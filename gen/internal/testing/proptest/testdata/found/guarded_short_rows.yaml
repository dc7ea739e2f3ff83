dims: {N: 5, M: 4}
buffers:
  n: {type: i32, shape: [N], role: in}
  x: {type: i32, shape: [N, M], role: in, boundary: 8}
  y: {type: i32, shape: [N], role: out}
rules:
  main: y[i] = select(n[i] <= M, sum(x[i, k] for k in n[i]), -1)
