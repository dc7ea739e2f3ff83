# Affine in integers, so every association gives the same bits.
dims: {R: dynamic, N: dynamic}
buffers:
  y:     {type: i32, shape: [R, N], boundary: 7}
  z:     {type: i32, shape: [R, N]}
  forth: {type: i32, shape: [R], role: out}
  back:  {type: i32, shape: [R], role: out}
rules:
  main: |
    y[r, t] = (2 * ((t + r) % 5) + 3) * y[r, t-1] + t for t in ordered(N)
    z[r, t] = y[r, t] - 3 * z[r, t+1] for t in reversed(1, N-2)
    forth[r] = sum(y[r, t] * (t | 1) for t)
    back[r] = sum(z[r, t] * (t | 1) for t)
