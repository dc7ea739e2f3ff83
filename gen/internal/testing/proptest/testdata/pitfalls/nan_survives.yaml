# GLSL's min, max and subgroupMax drop NaN, and drivers fold x * 0.0 to 0.
dims: {N: 1031}
buffers:
  x: {type: f32, shape: [3], role: in}
  low: {type: f32, shape: [3], role: out}
  high: {type: f32, shape: [3], role: out}
  held: {type: f32, shape: [3], role: out}
  zeroed: {type: f32, shape: [3], role: out}
  rows: {type: f32, shape: [3], role: out}
  least: {type: f32, role: out}
  at: {type: i32, role: out}
rules:
  main: |
    low = min(x, 1)
    high = max(1, x)
    held = clamp(x, 0, 1)
    zeroed = x * 0.0
    m[r, i] = select(i == 777 || i == 1000, x[r], f32(i)) for i in N
    rows[r] = max(m[r, i] for i)
    least = min(m)
    at = argmin(m[0, i] for i)
