# Shifts and scales each row of x to mean 0 and variance 1.
kiln: 1
dims:
  Rows: dynamic
  Cols: 4
params:
  eps: {type: f32, default: 1e-5}
buffers:
  x: {type: f32, shape: [Rows, Cols], role: in}
  y: {type: f32, shape: [Rows, Cols], role: out}
rules:
  center: |
    mu[i] = mean(x[i, j] for j)
    d[i, j] = x[i, j] - mu[i]
  scale: |
    y[i, j] = d[i, j] * rsqrt(mean(d[i, k] * d[i, k] for k) + eps)
programs:
  normalize: [center, scale]
