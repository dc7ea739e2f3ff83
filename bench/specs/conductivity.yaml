# Diffusion with a conductivity for each cell. The gradient by that needs the state of every pass, last first.
dims: {H: 1024, W: 1024, Passes: 1000}
buffers:
  start: {type: f32, shape: [H, W], role: in}
  k:     {type: f32, shape: [H, W], role: in}
  seed:  {type: f32, shape: [H, W], role: in}
  u:     {type: f32, shape: [H, W], role: out, boundary: zero}
  loss:  {type: f32, role: out}
  dk:    {type: f32, shape: [H, W], role: out}
rules:
  begin: u = start
  diffuse: u[i, j] += k[i, j] * (u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 4 * u[i, j])
  differentiate: |
    loss = sum(u * seed)
    dk = grad(loss, k)
programs:
  forward: [begin, {repeat: Passes, steps: [diffuse]}]
  gradient: [forward, differentiate]
