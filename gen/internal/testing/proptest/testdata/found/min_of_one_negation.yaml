dims:
  N: dynamic
params:
  p7: i32
buffers:
  x1: {type: i32, shape: [N], role: in}
  v8: {type: i32, shape: [], role: out}
  x10: {type: i32, shape: [N], role: in}
  v11: {type: i32, shape: [N], role: out}
rules:
  rule12:
    workgroup: 128
    do: |
      v8 = min((x1[i6] - (x1[i6] + p7)) for i6 in N)
      v11[i9] = (x10[i9] - v8) for i9 in N
programs:
  program1: [rule12]
