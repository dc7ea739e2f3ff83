# The fixed sizes give each block of the sum a dispatch. In even rows the terms are so small that they round
# away when added to 1, and in odd rows so large that one too few or too many shows.
dims: {N: 3100, Rows: 1028, Cols: 1030}
params: {tiny: {type: f32, default: 5e-8}}
buffers:
  a:    {type: f32, shape: [Rows, N]}
  b:    {type: f32, shape: [N, Cols]}
  low:  {type: f32, shape: [2], role: out}
  high: {type: f32, shape: [2], role: out}
funcs:
  term(i, k): select(i % 2 == 0, select(k == 0, 1.0, tiny), f32(2 + k % 3))
rules:
  fill: {do: "a[i, k] = term(i, k); b[k, j] = f32(1 + j % 5)", fuse: false}
  multiply: {do: "c[i, j] = sum(a[i, k] * b[k, j] for k) / f32(1 + j % 5)", fuse: false}
  pick: |
    low[p] = min(c[i, j] for i, j if i % 2 == p)
    high[p] = max(c[i, j] for i, j if i % 2 == p)
