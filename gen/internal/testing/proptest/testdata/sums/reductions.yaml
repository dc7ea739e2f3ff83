# Added to 1, a term of 5e-8 rounds away whole, and so do sixteen of a sixteenth of that.
dims: {N: dynamic, C: dynamic}
params: {tiny: {type: f32, default: 5e-8}}
buffers:
  x:     {type: f32, shape: [C, N]}
  ones:  {type: f32, shape: [N]}
  rows:  {type: f32, shape: [C], role: out}
  dots:  {type: f32, shape: [C], role: out}
  total: {type: f32, role: out}
rules:
  fill: {do: "x[c, k] = select(k == 0, 1, tiny); ones = 1", fuse: false}
  add:
    workgroup: 1
    do: |
      rows[c] = sum(select(k == 0, 1, x[c, k] / 16) for k)
      dots[c] = sum(x[c, k] * ones[k] for k)
      total = sum(x[0, k] * ones[k] for k)
