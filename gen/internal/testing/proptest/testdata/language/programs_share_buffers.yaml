# A program zeroes the outs that it assigns, and sees what earlier programs left in the others.
buffers:
  x: {type: i32, shape: [3], role: in}
  kept: {type: i32, shape: [3], role: out}
  fresh: {type: i32, shape: [3], role: out}
  runs: {type: i32, role: state}
rules:
  first: |
    kept = x * 2
    fresh = x
  second: fresh[1] += kept[2]
  tick: runs += 1
programs:
  one: [first, tick]
  two: [second, tick]
