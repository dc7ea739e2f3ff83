dims: {N: 8}
params: {p: i32}
buffers:
  y: {type: i32, shape: [N], role: state}
rules:
  r: y += 1
programs:
  run: {steps: [{repeat: N / p, steps: [r]}], dispatches: 1}
