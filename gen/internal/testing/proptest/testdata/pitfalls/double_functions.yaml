# GLSL has no exp, log, sin or cos for doubles.
buffers:
  x: {type: f64, shape: [4], role: in}
  y: {type: f64, shape: [5, 4], role: out}
rules:
  main: |
    y[0, i] = exp(x[i])
    y[1, i] = log(x[i])
    y[2, i] = sin(x[i])
    y[3, i] = cos(x[i])
    y[4, i] = sqrt(x[i])
