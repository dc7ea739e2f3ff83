dims: {N: dynamic}
params: {v: i32}
buffers:
  x: {type: u16, shape: [N]}
  y: {type: i32, shape: [N], role: out}
rules:
  fill: x = v
  add: y[i] = sum(x[k] for k in i)
