params: {p: i32}
buffers:
  m: {type: i32, shape: [3, 2], role: out}
  v: {type: i32, shape: [4], role: out}
rules:
  main: |
    m[i, j] = 2 * i + j
    v[i] = i
    m[0], m[p] = m[p], m[0]
    v[0], v[1], v[p] = v[p], v[0], v[1] + sum(v)
