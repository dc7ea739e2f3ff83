dims: {N: dynamic}
params: {n: i32}
buffers:
  x: {type: i32, shape: [N], role: in}
  blocks: {type: i32, shape: [N/2], role: out}
  slow: {type: i32, shape: [N], role: out}
  late: {type: i32, shape: [N], role: out}
rules:
  main: |
    blocks[g] = sum(x[k] for k in 2*g + 1)
    slow[i] = argmin(x[k] for k in range(i/3, N))
    late[i] = max(x[k] for k in i) for i in range(n, N)
