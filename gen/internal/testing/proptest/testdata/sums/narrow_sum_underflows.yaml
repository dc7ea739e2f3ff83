dims: {N: dynamic}
params: {v: i32}
buffers:
  x: {type: i16, shape: [N]}
  y: {type: i32, shape: [], role: out}
rules:
  fill: x = v
  add: y = sum(x)
