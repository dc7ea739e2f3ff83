# wave.yaml with each neighbour named, and a declared buffer for the next step.
dims: {N: 512}
consts: {c0: -205.0/72, c1: 8.0/5, c2: -1.0/5, c3: 8.0/315, c4: -1.0/560}
buffers:
  u:      {type: f32, shape: [N, N, N], role: state, boundary: zero}
  before: {type: f32, shape: [N, N, N], role: state}
  speed:  {type: f32, shape: [N, N, N], role: in}
  next:   {type: f32, shape: [N, N, N]}
rules:
  step: |
    next[i, j, k] = 2 * u[i, j, k] - before[i, j, k] + 0.1 * speed[i, j, k] * (3 * c0 * u[i, j, k] +
      c1 * (u[i-1, j, k] + u[i+1, j, k] + u[i, j-1, k] + u[i, j+1, k] + u[i, j, k-1] + u[i, j, k+1]) +
      c2 * (u[i-2, j, k] + u[i+2, j, k] + u[i, j-2, k] + u[i, j+2, k] + u[i, j, k-2] + u[i, j, k+2]) +
      c3 * (u[i-3, j, k] + u[i+3, j, k] + u[i, j-3, k] + u[i, j+3, k] + u[i, j, k-3] + u[i, j, k+3]) +
      c4 * (u[i-4, j, k] + u[i+4, j, k] + u[i, j-4, k] + u[i, j+4, k] + u[i, j, k-4] + u[i, j, k+4]))
  rotate: |
    before = u
    u = next
programs:
  run:
    - {repeat: 10, steps: [step, rotate]}
