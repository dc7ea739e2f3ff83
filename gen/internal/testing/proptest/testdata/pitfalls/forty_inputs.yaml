# A shader may have only 32 storage buffers.
buffers:
  x0: {type: i32, shape: [2], role: in}
  x1: {type: i32, shape: [2], role: in}
  x2: {type: i32, shape: [2], role: in}
  x3: {type: i32, shape: [2], role: in}
  x4: {type: i32, shape: [2], role: in}
  x5: {type: i32, shape: [2], role: in}
  x6: {type: i32, shape: [2], role: in}
  x7: {type: i32, shape: [2], role: in}
  x8: {type: i32, shape: [2], role: in}
  x9: {type: i32, shape: [2], role: in}
  x10: {type: i32, shape: [2], role: in}
  x11: {type: i32, shape: [2], role: in}
  x12: {type: i32, shape: [2], role: in}
  x13: {type: i32, shape: [2], role: in}
  x14: {type: i32, shape: [2], role: in}
  x15: {type: i32, shape: [2], role: in}
  x16: {type: i32, shape: [2], role: in}
  x17: {type: i32, shape: [2], role: in}
  x18: {type: i32, shape: [2], role: in}
  x19: {type: i32, shape: [2], role: in}
  x20: {type: i32, shape: [2], role: in}
  x21: {type: i32, shape: [2], role: in}
  x22: {type: i32, shape: [2], role: in}
  x23: {type: i32, shape: [2], role: in}
  x24: {type: i32, shape: [2], role: in}
  x25: {type: i32, shape: [2], role: in}
  x26: {type: i32, shape: [2], role: in}
  x27: {type: i32, shape: [2], role: in}
  x28: {type: i32, shape: [2], role: in}
  x29: {type: i32, shape: [2], role: in}
  x30: {type: i32, shape: [2], role: in}
  x31: {type: i32, shape: [2], role: in}
  x32: {type: i32, shape: [2], role: in}
  x33: {type: i32, shape: [2], role: in}
  x34: {type: i32, shape: [2], role: in}
  x35: {type: i32, shape: [2], role: in}
  x36: {type: i32, shape: [2], role: in}
  x37: {type: i32, shape: [2], role: in}
  x38: {type: i32, shape: [2], role: in}
  x39: {type: i32, shape: [2], role: in}
  y: {type: i32, shape: [2], role: out}
rules:
  add: |
    y = x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9 +
      x10 + x11 + x12 + x13 + x14 + x15 + x16 + x17 + x18 + x19 +
      x20 + x21 + x22 + x23 + x24 + x25 + x26 + x27 + x28 + x29 +
      x30 + x31 + x32 + x33 + x34 + x35 + x36 + x37 + x38 + x39
