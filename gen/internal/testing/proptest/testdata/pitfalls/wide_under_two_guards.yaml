# A stored part of a wide statement is needed under either guard, and must not fault under neither.
buffers:
  a0: &table {type: i32, shape: [3], role: in}
  a1: *table
  a2: *table
  a3: *table
  a4: *table
  a5: *table
  a6: *table
  a7: *table
  a8: *table
  a9: *table
  a10: *table
  a11: *table
  a12: *table
  a13: *table
  a14: *table
  a15: *table
  a16: *table
  a17: *table
  a18: *table
  a19: *table
  a20: *table
  a21: *table
  a22: *table
  a23: *table
  a24: *table
  a25: *table
  a26: *table
  a27: *table
  a28: *table
  a29: *table
  key: {type: i32, shape: [4], role: in}
  c: {type: i32, shape: [4], role: in}
  y: {type: i32, shape: [4], role: out}
  z: {type: i32, role: out}
funcs:
  f(k): a0[k] + a1[k] + a2[k] + a3[k] + a4[k] + a5[k] + a6[k] + a7[k] + a8[k] + a9[k] + a10[k] + a11[k] + a12[k] + a13[k] + a14[k] + a15[k] + a16[k] + a17[k] + a18[k] + a19[k] + a20[k] + a21[k] + a22[k] + a23[k] + a24[k] + a25[k] + a26[k] + a27[k] + a28[k] + a29[k]
rules:
  main: |
    y[i] = select(c[i] == 0, f(key[i]), 0) + select(c[i] == 1, 2 * f(key[i]), 0)
    z = sum(f(key[i]) for i if c[i] < 2 && f(key[i]) > 500)
