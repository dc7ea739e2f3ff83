# A compare-and-swap loop that compared floats would never end on NaN.
dims: {N: 5003}
buffers:
  x: {type: f32, shape: [3], role: in}
  total: {type: f32, shape: [3], role: out}
  best: {type: f32, shape: [3], role: out}
  product: {type: f32, shape: [3], role: state}
rules:
  main: |
    key[i] = i * i % 7 % 3 for i in N
    total[key[i]] += select(i < 7, x[key[i]], 1)
    best[key[i]] max= select(i < 7, x[key[i]], 1)
    product[key[i]] *= select(i < 7, x[key[i]], 1)
