# No extent fills its last tile, yet every invocation must reach each barrier, before a tile is read and after.
dims: {R: 33, C: 35, K: 67}
buffers:
  check: {type: f32, shape: [C], role: out}
rules:
  fill:
    fuse: false
    do: |
      a[i, k] = f32((i + 2 * k) % 5 - 2) for i in R, k in K
      b[k, j] = f32((3 * k + j) % 7 - 3) for k in K, j in C
  multiply:
    fuse: false
    do: c[i, j] = sum(a[i, k] * b[k, j] for k)
  flip:
    fuse: false
    do: t[j, i] = c[i, j]
  finish: check[j] = sum(t[j, i] * f32(i) for i if j % 2 == 0 || i < j)
