dims:
  N: dynamic
  Bins9: dynamic
buffers:
  x3: {type: f64, shape: [N], role: in}
  v4: {type: f64, shape: [N], role: out}
  at10: {type: i64, shape: [N], role: in}
  v11: {type: f64, shape: [Bins9], role: out}
rules:
  rule5: |
    v4[i1] = sum(x3[k2] for k2 in i1 + 1) for i1 in N
  rule12: |
    v11[at10[i8]] max= (v4[i8] + fma(f64(i8 % 9), f64(i8 % 9), mod(floor(v4[i8]), 8))) for i8 in N if at10[i8] >= 0 && i32(at10[i8]) < Bins9
programs:
  program1: [rule5, rule12]
