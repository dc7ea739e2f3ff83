# Without 64-bit atomics, no invocation may loop over all the points: lavapipe would cut the loop.
dims: {N: dynamic, Bins: dynamic}
buffers:
  bins: {type: i64, shape: [Bins], role: temp}
  check: {type: i64, role: out}
rules:
  tally: bins[i * 7 % 311] ^= i64(i) << 20 for i in N
  finish: check = sum(bins[b] * i64(b) for b)
