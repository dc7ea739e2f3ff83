# attention.yaml, and its gradients by all three inputs.
dims: {Heads: 64, S: 2048, D: 128}
buffers:
  query:  {type: f16, shape: [Heads, S, D], role: in}
  key:    {type: f16, shape: [Heads, S, D], role: in}
  value:  {type: f16, shape: [Heads, S, D], role: in}
  seed:   {type: f16, shape: [Heads, S, D], role: in}
  p:      {type: f16, shape: [Heads, S, S]}
  y:      {type: f16, shape: [Heads, S, D], role: out}
  loss:   {type: f32, role: out}
  dquery: {type: f16, shape: [Heads, S, D], role: out}
  dkey:   {type: f16, shape: [Heads, S, D], role: out}
  dvalue: {type: f16, shape: [Heads, S, D], role: out}
rules:
  score: s[h, i, j] = select(j <= i, sum(query[h, i, d] * key[h, j, d] for d) * rsqrt(f32(D)), -inf)
  weigh: p[h, i, j] = exp(s[h, i, j] - max(s[h, i, k] for k))
  mix: y[h, i, d] = sum(p[h, i, j] * value[h, j, d] for j) / sum(p[h, i, j] for j)
  differentiate: |
    loss = sum(y * seed)
    dquery, dkey, dvalue = grad(loss, query, key, value)
