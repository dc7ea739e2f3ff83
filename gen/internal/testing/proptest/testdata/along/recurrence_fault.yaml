buffers:
  next:  {type: i32, shape: [3], role: in}
  state: {type: i32, shape: [6], role: out, boundary: zero}
rules:
  walk: state[t] = next[state[t-1]] for t in ordered(6)
