# Centres each row, and scales it to unit variance times a gain.
kiln: 1
dims:
  Rows: dynamic
  Cols: 4096
shapes:
  Batch: [Rows, Cols]
params:
  eps: {type: f32, default: 1e-5}
buffers:
  x:    {type: f32, shape: Batch, role: in}
  gain: {type: f32, shape: [Cols], role: in}
  y:    {type: f32, shape: Batch, role: out}
rules:
  center: |
    mu[i] = mean(x[i, j] for j)
    d[i, j] = x[i, j] - mu[i]
  scale: |
    y[i, j] = d[i, j] * rsqrt(mean(d[i, k] * d[i, k] for k) + eps) * gain[j]
programs:
  normalize: [center, scale]
