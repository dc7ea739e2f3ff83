dims: {N: 8}
params: {p: i32}
buffers:
  y: {type: i32, shape: [N], role: state}
rules:
  r: y[i] += 1 for i in N / (p + 1 - t)
programs:
  run: [{repeat: 2, as: t, steps: [r]}]
