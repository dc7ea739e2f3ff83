# conv.yaml, and its gradients by all three inputs.
dims: {Batch: 64, H: 56, W: 56, C: 128, F: 128}
buffers:
  x:     {type: f16, shape: [Batch, H, W, C], role: in, boundary: zero}
  w:     {type: f16, shape: [F, 3, 3, C], role: in}
  bias:  {type: f16, shape: [F], role: in}
  seed:  {type: f16, shape: [Batch, H, W, F], role: in}
  y:     {type: f16, shape: [Batch, H, W, F], role: out}
  loss:  {type: f32, role: out}
  dx:    {type: f16, shape: [Batch, H, W, C], role: out}
  dw:    {type: f16, shape: [F, 3, 3, C], role: out}
  dbias: {type: f16, shape: [F], role: out}
rules:
  convolve: y[n, i, j, f] = max(sum(x[n, i+a-1, j+b-1, c] * w[f, a, b, c] for a, b, c) + bias[f], 0)
  differentiate: |
    loss = sum(y * seed)
    dx, dw, dbias = grad(loss, x, w, bias)
