dims: {N: 40}
params: {n: i32}
buffers:
  y: {type: i32, shape: [N], role: out}
rules:
  main: y[i] = 1 for i in n if sum(k for k in i) < 100
