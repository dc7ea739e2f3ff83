dims: {N: 8}
params: {p: i32}
buffers:
  y: {type: i32, shape: [N], role: state}
rules:
  r: y += 1
programs:
  run: [{repeat: N % p, steps: [{repeat: 2, steps: [r]}]}]
