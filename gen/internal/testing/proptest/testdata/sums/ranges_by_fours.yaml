# These ranges could be wide, and are not.
params: {lo: i32, hi: i32, top: i32}
buffers:
  y: {type: i32, shape: [6], role: out}
  m: {type: f32, shape: [2], role: out}
funcs:
  first(from, to): |
    found = from
    for k in range(from, to) while found % 10 != 0 {
      found = k
    }
    found
rules:
  add: |
    y[0] = sum(k for k in range(lo, hi))
    y[1] = count(true for k in range(hi, lo))
    y[2] = max(k for k in range(top - 6, top))
    y[3] = min(k for k in range(-top - 1, -top + 2))
    y[4] = sum(1 for a in range(lo, hi) for b in range(lo, a) if b != 0)
    y[5] = first(-top, top)
    m[0] = mean(f32(k) for k in range(lo, hi))
    m[1] = mean(f32(k) for k in range(lo, hi) if k > 0)
