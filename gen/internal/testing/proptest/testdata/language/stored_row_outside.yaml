dims: {N: dynamic}
buffers:
  A: {type: i32, shape: [N, N], role: in, format: csr}
  row: {type: i32, shape: [2], role: in}
  y: {type: i32, shape: [2], role: out}
rules:
  lookup: y[i] = max(j for j in stored(A, row[i]))
