# Targets change together, a skipped step stores nothing, and storage types round at every step.
dims: {T: 6, C: dynamic}
buffers:
  x:    {type: i32, shape: [T, C], role: in}
  p:    {type: i32, shape: [T, C], role: out, boundary: 1}
  q:    {type: i32, shape: [T, C], role: out, boundary: zero}
  kept: {type: i32, shape: [T, C], role: out, boundary: zero}
  half: {type: f16, shape: [T], role: out, boundary: 2048}
  byte: {type: u8, shape: [T], role: out, boundary: zero}
rules:
  main: |
    p[t, c], q[t, c] = q[t-1, c] + x[t, c], p[t-1, c] - q[t-1, c] for t in ordered(T)
    kept[t, c] = kept[t-1, c] + x[t, c] for t in ordered(T) if x[t, c] > -4
    half[t] = half[t-1] + f32(1 + t % 2 * 2) for t in ordered(T)
    byte[t] = byte[t-1] / 2 + 200 for t in ordered(T)
