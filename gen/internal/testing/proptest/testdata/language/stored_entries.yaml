# The rows have duplicates and zeros, in no order. One is empty and one is long.
dims: {N: dynamic}
buffers:
  A: {type: i32, shape: [N, N], role: in, format: csr}
  d: {type: i32, shape: [N], role: state}
  degree: {type: i32, shape: [N], role: out}
  squares: {type: f32, shape: [N], role: out}
  at: {type: i32, shape: [N], role: out}
  walks: {type: i32, shape: [N], role: out}
  triangles: {type: i32, role: out}
  positive: {type: bool, shape: [N], role: out}
funcs:
  square(m, r, c): f32(m[r, c] * m[r, c])
rules:
  main: |
    n[i] = count(true for j in stored(A, i))
    degree = n
    squares[i] = mean(square(A, i, j) for j in stored(A, i)) if n[i] > 0
    at[i] = argmax(A[i, j] for j in stored(A, i))
    walks[i] = sum(A[i, j] * A[j, k] * d[k] for j in stored(A, i) for k)
    triangles = sum(A[i, j] * A[j, k] * A[i, k] for i for j in stored(A, i) for k in stored(A, j))
    positive[i] = all(A[i-1, j] > 0 for j in stored(A, i-1) if j != 2) if i > 0
    d[i] min= min(A[i, j] + d[j] for j in stored(A, i))
