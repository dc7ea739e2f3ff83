dims: {N: 5}
buffers:
  x: {type: i32, shape: [N], role: in}
  y: {type: i32, shape: [N], role: out}
rules:
  main: |
    y = x
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
    y[i] = f(f(y[i])) if x[i] > 30
    y[i] += sum(f(y[i]) * k for k in x[i] % 4)
funcs:
  f(v): |
    s = 0
    for k in 3 { s = s * v + 1 }
    s
