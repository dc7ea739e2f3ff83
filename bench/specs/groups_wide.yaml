# groups.yaml with totals of 64 bits.
dims: {N: dynamic}
buffers:
  g: {type: u8, shape: [N], role: in}
  v: {type: i32, shape: [N], role: in}
  c32: {type: i32, shape: [6], role: out}
  s64: {type: i64, shape: [6], role: out}
  sf: {type: f64, shape: [6], role: out}
rules:
  r: |
    c32[g[i]] += v[i]
    s64[g[i]] += i64(v[i])
    sf[g[i]] += f64(v[i])
