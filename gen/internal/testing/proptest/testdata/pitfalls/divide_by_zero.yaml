buffers:
  a: {type: i32, shape: [3], role: in}
  share: {type: i32, shape: [3], role: out}
rules:
  split: share = 100 / a
