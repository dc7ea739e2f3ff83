buffers:
  at: {type: i32, role: in}
  x: {type: i32, shape: [2], role: state}
rules:
  tick: x += 1
programs:
  run: [{if: "x[at] == 0", steps: [tick]}]
