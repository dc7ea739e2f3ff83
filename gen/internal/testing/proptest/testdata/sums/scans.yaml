# Added to 1, a term of 5e-8 rounds away whole.
dims: {N: dynamic, C: dynamic}
params: {tiny: {type: f32, default: 5e-8}}
buffers:
  x:      {type: f32, shape: [C, N/10]}
  turned: {type: f32, shape: [N, C]}
  along:  {type: f32, shape: [C], role: out}
  down:   {type: f32, shape: [C], role: out}
rules:
  fill:
    fuse: false
    do: |
      x[c, k] = select(k == 0, 1, tiny / 4)
      turned[k, c] = select(k == 0, 1, tiny)
  rows: {do: "s[c, i] = sum(x[c, k] for k in i+1) for i in N/10", workgroup: 1, fuse: false}
  columns: {do: "t[i, c] = sum(turned[k, c] for k in i+1) for i in N", fuse: false}
  pick: |
    along[c] = s[c, N/10 - 1]
    down[c] = t[4000, c]
