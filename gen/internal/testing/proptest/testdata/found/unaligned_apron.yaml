dims:
  N: dynamic
  M: dynamic
  K: 14
  B: 32
consts:
  weight3: [-1, 1, 3, 3, 1]
  weight4: [1, -2, 1]
  weight8: [1, -2, 2]
  offset11: [1, 0, -1]
  offset12: [0, 0, 0]
  offset13: [0, 0, -1]
  offset14: [0, -1, 1]
  weight15: [1, 1, 2]
buffers:
  f1: {type: u8, shape: [N, M, K, B], role: in}
  f5: {type: f32, shape: [N, M, K - 4, B - 2], role: temp, boundary: mirror}
  f6: {type: f16, shape: [N, M, K - 4, B - 2], role: temp}
  f7: {type: f32, shape: [N, M, K - 4, B - 2], role: temp, boundary: [mirror, 8, 8, clamp]}
  f9: {type: f32, shape: [N, M, K - 4, B - 2], role: out, boundary: 1}
  f10: {type: f32, shape: [N, M, K - 4, B - 2], role: out}
funcs:
  residue(v): v - 61 * floor((v + 0.5) / 61)
rules:
  rule16: |
    f5[i, j, k, l] = residue(sum(weight3[t2] * weight4[t3] * (f32(f1[i, j, k + t2, l + t3])) for t2, t3)) for i in N, j in M, k in K - 4, l in B - 2
    f6[i, j, k, l] = residue((residue(2 * f5[i, j, k, l] + 1 * f5[i - 1, j, k, l] + 1 * f5[i + 1, j, k, l] + 2 * f5[i, j - 1, k, l] + 2 * f5[i, j + 1, k, l])) * (1 + 2 * (f5[i, j, k, l])))
    f7[i, j, k, l] = residue(sum(weight8[t1] * (f6[i, mod(j + t1 - 1, M), k, l]) for t1))
    f9[i, j, k, l] = residue(3 * f7[i, j, k, l] + -2 * f7[i - 1, j, k, l] + 1 * f7[i + 1, j, k, l] + -1 * f7[i, j - 1, k, l] + -1 * f7[i, j + 1, k, l] + 2 * f7[i, j, k - 1, l] + -1 * f7[i, j, k + 1, l] + -2 * f7[i, j, k, l - 1] + 1 * f7[i, j, k, l + 1]) for i in N, j in M, k in K - 4, l in B - 2
    f10[i, j, k, l] = residue(2 * (-2 * f9[i, j, k, l] + -2 * f9[i - 3, j, k, l] + 3 * f9[i - 2, j, k, l] + 2 * f9[i - 1, j, k, l] + 1 * f9[i + 1, j, k, l] + -1 * f9[i + 2, j, k, l] + 3 * f9[i + 3, j, k, l] + -1 * f9[i, j - 3, k, l] + -2 * f9[i, j - 2, k, l] + 2 * f9[i, j - 1, k, l] + 2 * f9[i, j + 1, k, l] + -2 * f9[i, j + 2, k, l] + 3 * f9[i, j + 3, k, l] + -1 * f9[i, j, k - 3, l] + -2 * f9[i, j, k - 2, l] + 1 * f9[i, j, k - 1, l] + 3 * f9[i, j, k + 1, l] + -1 * f9[i, j, k + 2, l] + 1 * f9[i, j, k + 3, l] + 3 * f9[i, j, k, l - 3] + -2 * f9[i, j, k, l - 2] + 1 * f9[i, j, k, l - 1] + 2 * f9[i, j, k, l + 1] + 3 * f9[i, j, k, l + 2] + 1 * f9[i, j, k, l + 3]) - (sum(weight15[t] * (f6[mod(i + offset11[t], N), mod(j + offset12[t], M), mod(k + offset13[t], K - 4), mod(l + offset14[t], B - 2)]) for t))) for i in N, j in M, k in K - 4, l in B - 2
programs:
  program1: [rule16]
