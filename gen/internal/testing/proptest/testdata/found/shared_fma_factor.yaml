dims:
  N: dynamic
  M: 2
  K: 2
  Groups4: dynamic
  Cols22: 2
buffers:
  x1: {type: bool, shape: [N, M, K], role: in}
  at6: {type: i32, shape: [Groups4 + 1], role: in}
  x8: {type: f32, shape: [M], role: in}
  at9: {type: i32, shape: [M], role: in}
  at10: {type: i32, shape: [M], role: in}
  v11: {type: f32, shape: [Groups4], role: out}
  x15: {type: f32, shape: [], role: in}
  A18: {type: f32, shape: [N, N], role: in, format: csr}
  at24: {type: i32, shape: [Cols22], role: in}
  v25: {type: f32, shape: [N, Cols22], role: out}
rules:
  rule12: |
    v11[i5] = min((x8[k7] - f32(i32(x1[at9[k7], k7, at10[k7]]))) for k7 in range(at6[i5], at6[i5 + 1])) for i5 in Groups4
  rule26: |
    v25[i19, j21] = sum(A18[i19, k20] * (v11[at24[j21]] - x15) for k20)
programs:
  program1: [rule12]
  program2: [rule26]
