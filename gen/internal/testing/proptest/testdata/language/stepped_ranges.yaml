dims: {N: dynamic, Wide: 1 << 29}
params: {from: {type: i32, default: -4}}
buffers:
  x: {type: i32, shape: [N], role: in}
  ends: {type: i32, shape: [6, 2], role: in}
  y: {type: i32, shape: [N], role: out}
  before: {type: i32, shape: [N], role: out}
  far: {type: i32, shape: [6], role: out}
  last: {type: i32, shape: [6], role: out}
  at: {type: i32, shape: [8], role: out}
  pairs: {type: i32, role: out}
funcs:
  final(lo, hi): |
    seen = 1
    for k in range(lo, hi, 100000007) { seen = k }
    seen
rules:
  main: |
    y = x
    y[i] += i for i in range(1, N, 2)
    y[i+4] *= 2 for i in range(from, N - 5, 3)
    before[i] = sum(x[k] for k in range(1, i, 3))
    far[g] = sum(k + 1 for k in range(ends[g, 0], ends[g, 1], Wide))
    last[g] = final(ends[g, 0], ends[g, 1])
    at[g] = argmin(x[k+3] for k in range(g - 3, 4, 2))
    pairs = sum(x[j] * x[k] for j in range(0, N, 4) for k in range(j, N, 5))
