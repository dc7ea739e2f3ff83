dims:
  N: dynamic
  Bins9: 2
buffers:
  x4: {type: u32, shape: [N, N], role: in, boundary: [zero, 4]}
  at10: {type: u32, shape: [N, N], role: in}
  v11: {type: bool, shape: [Bins9], role: state}
rules:
  rule12: |
    v11[at10[i7, j8]] &= (f32(x4[2 * j8 - 1, i7] % 9) > 2) for i7 in N, j8 in N
programs:
  program1: [rule12]
