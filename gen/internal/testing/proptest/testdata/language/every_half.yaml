# All 65,536 patterns, under high bits that must not count. A wrong bit in any one changes its digest.
dims: {N: 65536}
buffers:
  half: {type: u32, role: out}
  brain: {type: u32, role: out}
funcs:
  digest(v, at): (bits(v) ^ bits(v) >> 15) * u32(2 * at + 1)
rules:
  decode:
    fuse: false
    do: |
      a[i] = f16frombits(i - 3 * N) for i in N
      b[i] = bf16frombits(i + 5 * N) for i in N
  check: |
    half = sum(digest(a[i], i) for i)
    brain = sum(digest(b[i], i) for i)
