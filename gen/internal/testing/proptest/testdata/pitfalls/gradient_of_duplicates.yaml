# The slope of a minimum or a maximum is that at the winning entry, and not at the sum of its column's duplicates.
buffers:
  A: {type: f32, shape: [3, 2], role: in, format: csr}
  x: {type: f32, shape: [2], role: in}
  least: {type: f32, shape: [2], role: out}
  most: {type: f32, shape: [2], role: out}
rules:
  r: |
    least = grad(sum(min(min(pow(A[i, j] - x[j], 2) for j in stored(A, i)), 99) for i in 3), x)
    most = grad(sum(max(max(A[i, j] * x[j] for j in stored(A, i) if A[i, j] < 5), -99) for i in 3), x)
