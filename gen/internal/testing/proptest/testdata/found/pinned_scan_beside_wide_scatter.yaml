dims:
  N: dynamic
  M: dynamic
  Bins5: dynamic
buffers:
  x3: {type: f64, shape: [M, N], role: in, boundary: zero}
  x4: {type: f64, shape: [N, M], role: in}
  at6: {type: i32, shape: [M, N], role: in}
  v7: {type: f64, shape: [Bins5], role: out}
  x25: {type: f64, shape: [N, M], role: in}
  v26: {type: i64, shape: [N, M], role: out}
rules:
  rule8: |
    v7[at6[i1, j2]] += (x4[j2, i1] - (x3[i1 + 11, j2 - 3] * x3[i1, j2])) for i1 in M, j2 in N
  rule27:
    workgroup: 96
    do: |
      v26[i22, j23] = i64(argmin(x25[k24, j23] for k24 in i22 + 1)) for i22 in N, j23 in M
programs:
  program1: [rule8, rule27]
