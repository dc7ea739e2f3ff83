dims: {N: 8}
params: {p: i32}
buffers:
  y: {type: i32, shape: [N], role: state}
rules:
  r: y[i] += 1 for i in N / (2 - t)
programs:
  run: [{repeat: p, steps: [{repeat: N / p, as: t, steps: [r]}]}, {repeat: "select(p != 0, N / p, 3)", as: t, until: t == 1, steps: [r]}]
