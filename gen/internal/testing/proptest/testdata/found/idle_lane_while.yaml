dims: {M: 48, K: 2}
buffers:
  x: {type: i32, shape: [M, K], role: in}
  y: {type: i32, shape: [M, K], role: out}
funcs:
  halvings(at): |
    steps = 0
    for _ in 1000000 while at != 1 {
      at /= 2
      steps += 1
    }
    steps
rules:
  main: |
    total[j] = sum(halvings(x[i, j]) for i)
    y[i, j] = x[i, j] - total[j]
