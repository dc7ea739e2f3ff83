# As a tree, the last value has 2^30 nodes.
buffers:
  t: {type: i32, shape: [3], role: state}
rules:
  square: t = t * t + 1
programs:
  run: [square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square, square]
