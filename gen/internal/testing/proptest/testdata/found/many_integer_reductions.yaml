# Its last kernels have a dozen integer reductions, which NVIDIA's driver 580 gets wrong if they call subgroupMax and subgroupMin.
dims:
  N: dynamic
  K: dynamic
  Bins16: dynamic
  D24: dynamic
  D25: 32
  D26: 4
  D48: dynamic
  D49: dynamic
  D50: 4
params:
  p8: i32
  p21: i32
  p38: i32
  p43: f32
  p55: i32
  p56: i32
  p57: i32
buffers:
  x3: {type: bool, shape: [K, N], role: in}
  x4: {type: bf16, shape: [K, N], role: in, boundary: [mirror, 4]}
  v5: {type: f16, shape: [K, N], role: temp}
  x11: {type: bf16, shape: [K, N], role: in, boundary: [clamp, mirror]}
  x12: {type: f16, shape: [N], role: in}
  at17: {type: u32, shape: [K, N], role: in}
  v18: {type: bf16, shape: [Bins16], role: out}
  x27: {type: i8, shape: [D24], role: in, boundary: clamp}
  x28: {type: i32, shape: [D26], role: state, boundary: wrap}
  at46: {type: u32, shape: [Bins16], role: in}
  x51: {type: u8, shape: [D50, D49], role: in, boundary: [mirror, mirror]}
  x52: {type: u8, shape: [D48], role: state, boundary: wrap}
  v58: {type: i32, shape: [], role: temp}
  v62: {type: u16, shape: [D50], role: out, boundary: [clamp]}
rules:
  rule6: |
    v5[i1, j2] = select(x3[i1, j2], x4[K - 1 - i1, j2 + 1], f32(j2 % 9))
  rule13:
    workgroup: 64
    do: |
      v5[i9, N - 1 - j10] min= f32(i32((v5[K - 1 - i9, j10] + select((i9 % 3 != 0), select(j10 > 0, x11[i9 - 1, j10 - 1], 1), x12[j10]))) % 9) for i9 in K, j10 in N
  rule19: |
    v18[at17[i14, j15]] += fma(f32(i32(x3[i14, j15])), v5[i14, j15], v5[i14, j15]) for i14 in K, j15 in N if (v5[K - 1 - i14, j15] == x12[N - 1 - j15])
  rule41: |
    x28[i29] -= min((x28[i29] + x27[min(k30, D24)]) for k30 in D25 if (i29) < (2 * pass23 + k30)) for i29 in D26 if true && i29 >= 0 && i29 < D26
    x28[i33 - 2] = (sum(x27[i33] for k34 in D25) - x28[i33]) for i33 in D26 if true && i33 - 2 >= 0 && i33 - 2 < D26
    x28[D26 / 3 + D26] ^= (sum(x28[k39 + i36] for k39 in range(-1, i36)) + x28[i36]) for i36 in D26 if true && D26 / 3 + D26 >= 0 && D26 / 3 + D26 < D26 && x28[p38 - i36] % 3 != 0
  rule44: |
    v18[i42] min= f32(i32((select(i42 > 0, v18[i42 - 1], 1) * p43)) % 9) for i42 in Bins16
  rule47:
    workgroup: 32
    do: |
      v18[i45] min= f32(i32(max(x12[at46[i45]], v18[i45])) % 9) for i45 in Bins16 if ((v18[i45] > 1) != (v18[i45] > 1))
  rule70: |
    v58 = (max(max(x52[pass20 % 4] for k53 in D50), x52[p55]) - (x52[p56 - pass20] + x52[p57 - 1]))
    v62[i59] = max(v58, argmax(x51[i59, k60 % 4] for k60 in D48)) for i59 in D50
    x52[pass20 ^ i64] += sum(min(v58 for k69 in D49) for k66 in D49, k67 in range(k66 / 2, k66)) for i64 in D50 if true && pass20 ^ i64 >= 0 && pass20 ^ i64 < D48
programs:
  program1: [rule6, {repeat: p8 - 1, as: pass7, steps: [rule13]}, rule19, {repeat: p21 - 1, as: pass20, while: "pass20 < 2 || sum(i32(v18[i22]) for i22 in Bins16) % 3 == 0", steps: [{repeat: 3, as: pass23, steps: [rule41, rule44, rule44]}, rule47, rule70]}]
