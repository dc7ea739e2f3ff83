# Lanes past the end must feed each reduction its identity, after the fused map.
dims: {N: dynamic}
buffers:
  x: {type: f32, shape: [N], role: in}
  top: {type: f32, role: out}
  total: {type: f32, role: out}
  product: {type: f32, role: out}
  negative: {type: bool, role: out}
  zeros: {type: i32, role: out}
  rows: {type: f32, shape: [N], role: out}
rules:
  main: |
    top = max(x)
    total = sum(exp(x - x))
    product = prod(x)
    negative = all(x < 0)
    zeros = count(x == 0)
    rows[i] = min(x[i] * x[j] for j)
