dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N], role: in}
  a: {type: i32, shape: [N, N], role: in}
  steps: {type: i32, shape: [N], role: out}
  upper: {type: i32, shape: [N], role: out}
funcs:
  collatz(v): |
    n = 0
    for _ in 1000000 while v != 1 {
      v = select(v % 2 == 0, v / 2, 3*v + 1)
      n += 1
    }
    n
rules:
  walk: {do: steps = collatz(x), workgroup: 3}
  triangle: {do: "upper[i] = sum(a[i, k] for k in range(i, N))", workgroup: 1}
