dims:
  N: dynamic
  M: 2
buffers:
  x12: {type: f16, shape: [N, N, M], role: in}
  v13: {type: f16, shape: [N, M], role: out, boundary: clamp}
rules:
  rule14: |
    v13[i9, j10] = sum(x12[i9, k11, j10] for k11 in range(i9, N)) for i9 in N, j10 in M
programs:
  program1: [rule14]
