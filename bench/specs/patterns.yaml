# Finds texts in bytes. Those that start with the same two bytes are neighbours, and most differ from the data at the third.
dims: {N: dynamic, R: dynamic, L: 16}
buffers:
  data: {type: u8, shape: [N], role: in, boundary: zero}
  text: {type: u8, shape: [R, L], role: in}
  length: {type: i32, shape: [R], role: in}
  start: {type: i32, shape: [65537], role: in}
  found: {type: i32, shape: [N], role: out}
  counts: {type: i32, shape: [R], role: out}
funcs:
  head(i): data[i] << 8 | data[i+1]
rules:
  scan: |
    found[i] = max(max(r for r in range(start[head(i)], start[head(i) + 1]) if all(data[i+k] == text[r, k] for k in length[r])), -1)
    counts[found[i]] += 1 if found[i] >= 0
