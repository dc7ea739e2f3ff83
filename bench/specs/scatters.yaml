# Float scatters with more and more collisions: kiln bench bench/specs/scatters.yaml
dims: {N: 16777216, Rows: 65536, Width: 256}
buffers:
  x:     {type: f32, shape: [N], role: in}
  g:     {type: f32, shape: [Rows, Width], role: in}
  wide:  {type: f32, shape: [N], role: out}
  some:  {type: f32, shape: [N / 128], role: out}
  bins:  {type: f32, shape: [4096], role: out}
  few:   {type: f32, shape: [256], role: out}
  table: {type: f32, shape: [Rows, Width], role: out}
funcs:
  key(i, n): |
    h = u32(i) * 2654435761
    h = (h ^ h >> 15) * 2246822519
    i32((h ^ h >> 13) % u32(n))
rules:
  near: wide[(i + key(i, 64)) % N] += x[i]
  anywhere: wide[key(i, N)] += x[i]
  rows: table[key(i, Rows), j] += g[i, j]
  groups: some[key(i, N / 128)] += x[i]
  bins4096: bins[key(i, 4096)] += x[i]
  bins256: few[key(i, 256)] += x[i]
programs:
  near: [near]
  anywhere: [anywhere]
  rows: [rows]
  groups: [groups]
  bins4096: [bins4096]
  bins256: [bins256]
