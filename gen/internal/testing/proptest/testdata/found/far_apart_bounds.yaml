dims: {N: 3}
buffers:
  y: {type: i32, shape: [N], role: out}
  z: {type: i32, shape: [N], role: out}
  x: {type: i32, shape: [N], role: in, boundary: zero}
rules:
  main: |
    y[i] = count(k > 0 for k in range(big, small))
    z[i] = x[i + 2147483647] + (i + 7) / -2147483648
params: {big: {type: i32, default: 2147483647}, small: {type: i32, default: -2147483000}}
