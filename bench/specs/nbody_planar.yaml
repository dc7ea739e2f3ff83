# nbody.yaml with a row for each coordinate.
dims: {N: 65536}
buffers:
  at:   {type: f32, shape: [3, N], role: in}
  mass: {type: f32, shape: [N], role: in}
  pull: {type: f32, shape: [3, N], role: out}
rules:
  attract: |
    d[c, i, j] = at[c, j] - at[c, i]
    r[i, j] = rsqrt(sum(d[c, i, j] * d[c, i, j] for c) + 1e-3)
    pull[c, i] = sum(mass[j] * r[i, j] * r[i, j] * r[i, j] * d[c, i, j] for j)
