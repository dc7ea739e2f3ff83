# The second rule can launch the first one's kernel. The third reads one buffer twice, and the last another table.
dims: {N: 3}
consts: {up: [1, 2, 3], down: [30, 20, 10]}
buffers:
  a: &vector {type: i32, shape: [N], role: state}
  b: *vector
  c: *vector
  d: *vector
rules:
  first: a[i] = a[N-1-i] + b[i] * up[i]
  second: c[i] = c[N-1-i] + a[i] * up[i]
  third: d[i] = d[N-1-i] + d[i] * up[i]
  last: b[i] = b[N-1-i] + a[i] * down[i]
params: {passes: i32}
programs:
  run:
    - {repeat: passes, steps: [first]}
    - {repeat: passes, steps: [second]}
    - {repeat: passes, steps: [third]}
    - {repeat: passes, steps: [last]}
