# Each row's sum runs once, in its team, and not at all where the guard skips its length.
dims: {N: 3, M: 3000}
buffers:
  n: {type: i32, shape: [N], role: in}
  x: {type: i32, shape: [N, M], role: temp}
  masked: {type: i32, shape: [N, M], role: temp}
  check: {type: i32, shape: [N], role: out}
  skipped: {type: i32, shape: [N], role: out}
rules:
  fill: {do: "x[i, j] = i + j", fuse: false}
  mask:
    workgroup: 1
    do: masked[i, j] = select(j < n[i] && n[i] <= M, sum(x[i, k] for k in n[i]) - x[i, j], 0)
  read:
    fuse: false
    do: |
      check[i] = sum(masked[i, j] % 1000 for j)
      skipped[i] = select(n[2] <= M, sum(k ^ n[0] for k in n[2]), i)
