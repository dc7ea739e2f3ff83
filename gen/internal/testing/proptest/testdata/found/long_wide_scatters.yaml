# Without 64-bit atomics, neither scatter may take one pass of one invocation for each point.
dims: {N: 260}
buffers:
  a: {type: f32, shape: [N, N], role: temp}
  b: {type: f32, shape: [N, N], role: temp}
  sums: {type: f64, shape: [3], role: out}
  corner: {type: f32, role: out}
  big: {type: i64, shape: [3], role: out}
  top: {type: i64, shape: [3], role: out}
rules:
  fill: {do: "a[i, j] = f32(i + 2 * j)", fuse: false}
  turn: |
    sums[(i + j) % 3] += f64(a[i, j])
    b[i, j] = a[j, i]
    top[(i + j) % 3] max= i64(a[i, j])
  nested:
    fuse: false
    do: big[i % 3] -= sum(i64(b[i, k]) << 28 for k) for i
  read: {do: "corner = b[1, 0]", fuse: false}
