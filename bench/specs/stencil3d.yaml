dims: {D: 256, H: 512, W: 512}
buffers:
  u: {type: f32, shape: [D, H, W], role: state, boundary: zero}
rules:
  diffuse: |
    u[k, i, j] += 0.1 * (u[k-1, i, j] + u[k+1, i, j] + u[k, i-1, j] + u[k, i+1, j] +
      u[k, i, j-1] + u[k, i, j+1] - 6 * u[k, i, j])
programs:
  run:
    - {repeat: 20, steps: [diffuse]}
