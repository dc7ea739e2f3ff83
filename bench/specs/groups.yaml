# Three totals over six groups.
dims: {N: dynamic}
buffers:
  g: {type: u8, shape: [N], role: in}
  v: {type: i32, shape: [N], role: in}
  c32: {type: i32, shape: [6], role: out}
  s32: {type: i32, shape: [6], role: out}
  sf: {type: f32, shape: [6], role: out}
rules:
  r: |
    c32[g[i]] += v[i]
    s32[g[i]] += abs(v[i])
    sf[g[i]] += f32(v[i])
