buffers:
  a:  {type: i32, shape: [1], role: in}
  at: {type: i32, shape: [1], role: out}
rules:
  order: at = argsort(7 % a)
