dims: {N: 3}
buffers:
  x: {type: i32, shape: [N, 40], role: in}
  y: {type: i32, shape: [N], role: out}
rules:
  main: |
    y[i] = f(i)
funcs:
  f(i): |
    s = i
    for k in 1000000000 while k < 3 { s += sum(x[0, j] * k for j) }
    s
