# The corrections of long sums must not turn an infinity into NaN, nor lose a NaN.
dims: {N: dynamic, C: dynamic}
buffers:
  first:     {type: f32, shape: [C], role: in}
  x:         {type: f32, shape: [C, N]}
  rows:      {type: f32, shape: [C], role: out}
  scanned:   {type: f32, shape: [C], role: out}
  scattered: {type: f32, shape: [C], role: out}
  products:  {type: f32, shape: [C], role: out}
rules:
  fill: {do: "x[c, k] = select(k == 0, first[c], 1)", fuse: false}
  add:
    workgroup: 1
    do: |
      rows[c] = sum(x[c, k] for k)
      s[c, i] = sum(x[c, k] for k in i+1) for i in N
      scanned[c] = s[c, N-1]
  scatter: scattered[i / N] += x[i / N, i % N] for i in C * N
  multiply: {do: "p[a, b] = sum(x[a, k] * abs(x[b, k]) for k)", fuse: false}
  pick: products[c] = p[c, C-1]
