# A read outside the row, or ahead of the step, sees what is stored at that moment: old or new.
dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N], role: in}
  a: {type: i32, shape: [N], role: state, boundary: clamp}
  b: {type: i32, shape: [N], role: state, boundary: wrap}
  c: {type: i32, shape: [N], role: state, boundary: mirror}
  d: {type: i32, shape: [N], role: state, boundary: 5}
  e: {type: i32, shape: [N], role: state, boundary: wrap}
  f: {type: i32, shape: [N], role: state}
rules:
  main: |
    a[t] = a[t-3] + x[t] for t in ordered(N)
    b[t] = 2 * b[t-1] + x[t] for t in ordered(N)
    c[t] = c[t+2] - c[t+1] + x[t] for t in reversed(N)
    d[t] = x[t] * d[t+1] + 1 for t in reversed(N)
    e[t] = e[t+1] + e[t] + e[t-1] for t in ordered(N)
    f[t] += f[t-1] for t in ordered(2, N-1)
