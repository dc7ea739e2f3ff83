# Two matrix products with one operand in common, as in a transformer's gated layer.
dims: {T: 4096, D: 4096, F: 14336}
buffers:
  x: {type: f32, shape: [T, D], role: in}
  wg: {type: bf16, shape: [F, D], role: in}
  wu: {type: bf16, shape: [F, D], role: in}
  u: {type: f32, shape: [T, F], role: out}
rules:
  a: |
    g[t, f] = sum(wg[f, d] * x[t, d] for d)
    u[t, f] = g[t, f] * sigmoid(g[t, f]) * sum(wu[f, d] * x[t, d] for d)
