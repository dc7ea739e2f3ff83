# GLSL leaves pow undefined for these, and tanh overflows on some drivers.
buffers:
  x: {type: f32, shape: [8], role: in}
  e: {type: f32, shape: [8], role: in}
  power: {type: f32, shape: [8], role: out}
  squashed: {type: f32, shape: [8], role: out}
rules:
  main: |
    power = pow(x, e)
    squashed = tanh(x * 1e30)
