dims: {H: 8192, W: 8192}
buffers:
  u: {type: f32, shape: [H, W], role: state, boundary: zero}
rules:
  diffuse: |
    u[i, j] += 0.1 * (u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 6 * u[i, j]) +
      0.05 * (u[i-1, j-1] + u[i-1, j+1] + u[i+1, j-1] + u[i+1, j+1])
programs:
  run:
    - {repeat: 100, steps: [diffuse]}
