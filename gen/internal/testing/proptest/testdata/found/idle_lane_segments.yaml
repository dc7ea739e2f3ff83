dims:
  N: 47
  Groups10: 2
params:
  p23: bool
buffers:
  v4: {type: i32, shape: [N], role: in}
  v8: {type: bool, shape: [N], role: temp}
  at12: {type: i32, shape: [Groups10 + 1], role: in}
  v14: {type: f32, shape: [Groups10], role: out}
  at17: {type: i32, shape: [Groups10], role: in}
  x19: {type: f32, shape: [N, Groups10], role: in, boundary: [mirror, clamp]}
  x22: {type: f32, shape: [N, N, Groups10], role: in}
rules:
  rule9: |
    v8[i6] = any((v4[k7] % 3 != 0) for k7 in range(i6 + 1, N))
  rule15: |
    v14[i11] = sum(f32(i32(v8[k13])) for k13 in range(at12[i11], at12[i11 + 1])) for i11 in Groups10
  rule24: |
    v14[at17[i16]] = fma(f32(i32(v14[i16]) % 9), f32(i32(sum(x19[k18, i16] for k18 in N)) % 9), max(x22[k20, k21, i16] for k20 in N, k21 in range(max(k20 - 2, 0), min(k20 + 3, N)))) for i16 in Groups10 if (p23 && !(v14[i16] > 1))
programs:
  program1: [rule9, rule15, rule24]
