dims: {M: dynamic, N: dynamic}
buffers:
  A: {type: f16, shape: [M, N], role: in, format: csr}
  X: {type: f32, shape: [M, 3], role: in}
  Y: {type: f32, shape: [N, 3], role: out}
  left: {type: f32, shape: [N], role: out}
  some: {type: f32, shape: [N], role: out}
  normal: {type: f32, shape: [M], role: out}
  nested: {type: f32, shape: [N], role: out}
rules:
  main: |
    Y[j, k] = sum(A[i, j] * X[i, k] for i)
    left[j] = 1 + sum(-A[i, j-1] / 2 for i if j > 0) for j in N
    some[j] = sum(A[i, j] * X[i, k] for i in range(1, M, 2) for k if X[i, k] > 0)
    normal[r] = sum(A[r, j] * sum(A[i, j] * X[i, 0] for i) for j)
    nested[j] = sum(A[i, j] * X[k, 1] for i for k in i)
