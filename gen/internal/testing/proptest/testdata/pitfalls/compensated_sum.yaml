# Without "precise", drivers simplify (a + b) - a to b.
buffers:
  x: {type: f32, shape: [2], role: in}
  absorbed: {type: f32, role: out}
  total: {type: f32, role: out}
funcs:
  kahan(first, term): |
    s, lost = first, 0.0
    for k in 1000 {
      y = term - lost
      t = s + y
      s, lost = t, (t - s) - y
    }
    s
rules:
  main: |
    absorbed = (x[0] + x[1]) - x[0]
    total = kahan(x[0], x[1])
