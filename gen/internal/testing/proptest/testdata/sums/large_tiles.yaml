# Added to 1, a term of 5e-8 rounds away whole.
dims: {N: dynamic, C: dynamic}
params: {tiny: {type: f32, default: 5e-8}}
buffers:
  a:    {type: f32, shape: [C, N]}
  b:    {type: f32, shape: [N, C]}
  low:  {type: f32, role: out}
  high: {type: f32, role: out}
funcs:
  term(k): select(k == 0, 1.0, tiny)
rules:
  fill: {do: "a[i, k] = term(k); b[k, j] = f32(1 + j % 5)", fuse: false}
  multiply: {do: "c[i, j] = sum(a[i, k] * b[k, j] for k) / f32(1 + j % 5)", fuse: false}
  pick: low = min(c); high = max(c)
