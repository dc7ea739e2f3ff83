# Neighbouring bytes share a word, and different invocations store them.
dims: {N: 20011}
buffers:
  bytes: {type: u8, shape: [N], role: temp}
  halves: {type: i16, shape: [N], role: temp}
  tally: {type: u8, shape: [7], role: out}
  wrong: {type: i32, role: out}
rules:
  scatter:
    fuse: false
    do: |
      bytes[i * 5003 % N] = i for i in N
      halves[i * 5003 % N] = -i for i in N if i % 3 != 0
      tally[i % 7] += 3 for i in N
  verify: |
    wrong = count(bytes[i * 5003 % N] != i & 255 || halves[i * 5003 % N] != select(i % 3 != 0, -i, 0) for i in N)
