dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N], role: in}
  y: {type: i32, shape: [N], role: out}
rules:
  main: |
    y[i] = sum(x[k] / (k - 30) for k in i) if i <= 31
