# Lavapipe narrows a comparison of a widened integer with a constant, and gets it wrong.
buffers:
  a: {type: i32, shape: [4], role: in}
  signed: {type: bool, shape: [4], role: out}
  unsigned: {type: bool, shape: [4], role: out}
  mixed: {type: bool, shape: [4], role: out}
  least: {type: i64, shape: [4], role: out}
rules:
  main: |
    signed = i64(a) >= 3
    unsigned = u64(u32(a)) >= 3
    mixed = i64(u32(a)) < 3
    least = min(i64(a), 3)
