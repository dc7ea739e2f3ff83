# spec/heat.yaml, and its gradient by the first state.
dims: {H: 8192, W: 8192}
buffers:
  start:  {type: f32, shape: [H, W], role: in}
  seed:   {type: f32, shape: [H, W], role: in}
  u:      {type: f32, shape: [H, W], role: out, boundary: zero}
  loss:   {type: f32, role: out}
  dstart: {type: f32, shape: [H, W], role: out}
rules:
  begin: u = start
  diffuse: u[i, j] += 0.2 * (u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 4 * u[i, j])
  differentiate: |
    loss = sum(u * seed)
    dstart = grad(loss, start)
programs:
  run: [begin, {repeat: 100, steps: [diffuse]}, differentiate]
