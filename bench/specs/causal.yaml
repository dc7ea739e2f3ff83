# Causal attention in f32. From T = 8192 the scores are too many to store.
dims: {H: 32, T: 8192, E: 128}
buffers:
  q: {type: f32, shape: [H, T, E], role: in}
  kk: {type: f32, shape: [H, T, E], role: in}
  v: {type: f32, shape: [H, T, E], role: in}
  o: {type: f32, shape: [H, T, E], role: out}
rules:
  a: |
    s[h, t, j] = sum(q[h, t, e] * kk[h, j, e] for e)
    m[h, t] = max(s[h, t, j] for j if j <= t)
    z[h, t] = sum(exp(s[h, t, j] - m[h, t]) for j if j <= t)
    o[h, t, e] = sum(exp(s[h, t, j] - m[h, t]) * v[h, j, e] for j if j <= t) / z[h, t]
