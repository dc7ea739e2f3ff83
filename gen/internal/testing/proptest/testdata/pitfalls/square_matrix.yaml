# Rows and columns have one extent here, so only the subscripts tell them apart.
dims: {N: 67}
buffers:
  check: {type: i32, shape: [N], role: out}
rules:
  main: |
    m[i, j] = (i * 3 + j * j) % 10 for i in N, j in N
    rows[i] = sum(m[i, j] for j)
    columns[j] = sum(m[i, j] for i)
    d[i, j] = m[i, j] * rows[j] - columns[i] * m[j, i]
    check[i] = sum(d[i, j] for j)
