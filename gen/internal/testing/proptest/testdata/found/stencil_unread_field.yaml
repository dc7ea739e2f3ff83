dims: {H: dynamic, W: dynamic}
buffers:
  u: {type: f32, shape: [H, W], role: state, boundary: zero}
  lap: {type: f32, shape: [H, W], role: out}
rules:
  main: |
    lap[i,j] = u[i-1,j] + u[i,j+1] - 2*u[i,j]
    u += 0.25*lap
programs: {run: [{repeat: 3, steps: [main]}]}
