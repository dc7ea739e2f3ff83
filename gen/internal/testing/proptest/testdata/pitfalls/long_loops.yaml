# Lavapipe ends a shader's loops silently after 65535 passes.
dims: {N: dynamic}
buffers:
  start: {type: i32, shape: [4], role: in}
  rows: {type: i32, shape: [3], role: out}
  columns: {type: i32, shape: [3], role: out}
  segments: {type: i32, shape: [3], role: out}
  nested: {type: i32, role: out}
rules:
  main: |
    v[i] = i * 7 % 11 for i in N
    rows[r] = sum(v[k] * (r + 1) for k)
    m[i, c] = v[i] + c for c in 3
    columns[c] = sum(m[k, c] for k)
    segments[g] = sum(v[k] for k in range(start[g], start[g + 1])) for g in 3
    nested = max(sum(v[k] ^ r for k) for r in 3)
