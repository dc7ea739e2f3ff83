dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N], role: in}
  late: {type: i32, shape: [N], role: out}
  early: {type: i32, shape: [N], role: out}
rules:
  main: |
    late[i] = argmax(x[k] for k in i + 1) for i in range(5, N)
    early[i] = argmin(x[k] for k in range(i, N)) for i in N - 5
