# Each step stores to three narrow buffers, whose rows share words. Lavapipe's cap on loops leaves no room for one in each store.
dims: {T: 30001}
buffers:
  a: {type: u8, shape: [T, 3], role: temp, boundary: zero}
  b: {type: i16, shape: [T, 3], role: temp, boundary: zero}
  c: {type: f16, shape: [T, 3], role: temp, boundary: zero}
  last: {type: i32, shape: [3, 3], role: out}
rules:
  main: |
    a[t, r], b[t, r], c[t, r] = a[t-9, r] + b[t-1, r] + r + 1, b[t-10, r] - a[t-1, r], f32(a[t-2, r]) for t in ordered(T)
    last[0, r] = a[T-1, r]
    last[1, r] = b[T-1, r]
    last[2, r] = i32(c[T-1, r])
