dims: {N: dynamic}
buffers:
  m: {type: i32, shape: [N], role: in, boundary: mirror}
  w: {type: i32, shape: [N], role: in, boundary: wrap}
  z: {type: i32, shape: [N], role: in, boundary: 8}
  padded: {type: i32, shape: [N], role: out}
  hits: {type: i32, shape: [N], role: out}
  edge: {type: i32, shape: [N], role: out}
  tested: {type: i32, shape: [N], role: out}
  window: {type: i32, shape: [N], role: out}
rules:
  main: |
    edge[i] = m[i - 2147483647 - 1] + 100 * w[i - 2147483647 - 1]
    tested[i] = sum(w[k] for k if k - i - 2147483647 > 1073741825)
    window[i] = sum(w[k] for k in range(i * 2147483640, min(i * 2147483640, 2147483000) + 5))
    padded[i] = sum(z[k] for k in range(i * 2147483647, min(i * 2147483647, 2147483000) + 24))
    hits[i * -2147483648] += i for i in N if i * -2147483648 >= 0
