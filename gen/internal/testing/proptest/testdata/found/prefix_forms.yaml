dims: {N: dynamic}
buffers:
  x: {type: i32, shape: [N], role: in}
  tested: {type: i32, shape: [N], role: out}
  bounded: {type: i32, shape: [N], role: out}
  guarded: {type: i32, shape: [N], role: out}
rules:
  main: |
    tested[i] = sum(x[k] for k if k > i && x[k] > 30)
    bounded[i] = sum(x[k] / (k - 20) for k in i + 1) for i in n
    guarded[i] = sum(x[k] / (k - 30) for k in i) if i <= 30
params: {n: {type: i32, default: 20}}
