# A read outside is a choice, not a product with a mask: the infinities beside the edge must not leak.
buffers:
  x: {type: f32, shape: [3], role: in}
  t: {type: f32, shape: [3], role: temp, boundary: zero}
  y: {type: f32, shape: [5], role: out}
rules:
  main: |
    t = x + 1
    y[i] = t[i-1]
