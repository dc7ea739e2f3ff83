# Finds a plate's conductivity from the temperatures that it reaches, by descending the gradient of a simulation.
kiln: 1
imports: [nn, random]
dims: {N: dynamic, Trials: 4, Steps: 32}
consts:
  # The centre and the radius of each flaw, as fractions of the plate, and its conductivity.
  flaws: [[0.3, 0.3, 0.18, 0.03], [0.65, 0.68, 0.22, 0.2], [0.8, 0.2, 0.1, 0.06]]
  sound: 0.12
  # The time steps are unstable above this conductivity.
  most: 0.25
  noise: 0.002
params:
  attempt: {type: i32, default: 1}
shapes:
  Field: [N, N]
  Temperatures: [Trials, N, N]
buffers:
  truth:    {type: f32, shape: Field, role: state}
  measured: {type: f32, shape: Temperatures, role: state}
  # The unknown, in a form that any value suits, and Adam's moments.
  logit:  {type: f32, shape: Field, role: state, boundary: clamp}
  m:      {type: f32, shape: Field, role: state}
  v:      {type: f32, shape: Field, role: state}
  # The edges are insulated.
  k:      {type: f32, shape: Field, boundary: clamp}
  u:      {type: f32, shape: Temperatures, boundary: clamp}
  misfit: {type: f32, role: out}
  wrong:  {type: f32, role: out}
  pixels: {type: u8, shape: [N, 2 * N, 4], role: out}
funcs:
  inside(i, j, f): hypot((f32(i) + 0.5) / f32(N) - flaws[f, 0], (f32(j) + 0.5) / f32(N) - flaws[f, 1]) < flaws[f, 2]
  # The heat that enters a cell from a neighbour.
  inflow(t, i, j, down, right): 0.5 * (k[i, j] + k[i+down, j+right]) * (u[t, i+down, j+right] - u[t, i, j])
  # Black, red, yellow, white: each channel rises over a third of the range.
  shade(value, c): select(c == 3, 255, i32(255 * clamp(3 * value / most - f32(c), 0, 1)))
rules:
  make: |
    truth[i, j] = sound + sum(flaws[f, 3] - sound for f in 3 if inside(i, j, f))
    k = truth
  guess: k = most * sigmoid(logit)
  # Each trial starts from stripes in another direction, so that heat flows through every cell in some.
  warm: u[t, i, j] = sin(0.35 * (f32(i) * cos(pi * f32(t) / f32(Trials)) + f32(j) * sin(pi * f32(t) / f32(Trials))))
  conduct: u[t, i, j] += inflow(t, i, j, -1, 0) + inflow(t, i, j, 1, 0) + inflow(t, i, j, 0, -1) + inflow(t, i, j, 0, 1)
  record: measured = u + noise * random.normal(1, 0, flat_index(u))
  # Many fields fit noisy data. The total variation prefers one of even patches, and lets their edges stay sharp.
  descend: |
    squares = mean((u - measured) * (u - measured))
    down[i, j], right[i, j] = logit[i+1, j] - logit[i, j], logit[i, j+1] - logit[i, j] for i in N, j in N
    loss = squares + 1e-4 * mean(sqrt(down * down + right * right + 1e-3))
    slope = grad(loss, logit)
    nn.adam(logit, slope * f32(N * N), m, v, attempt, 0.1)
    misfit = sqrt(squares)
  judge: wrong = mean(abs(k - truth) / truth)
  paint: |
    pixels[i, j, c] = shade(truth[i, j], c) for j in N
    pixels[i, N + j, c] = shade(k[i, j], c) for j in N
programs:
  measure: [make, warm, {repeat: Steps, steps: [conduct]}, record]
  improve: [guess, judge, warm, {repeat: Steps, steps: [conduct]}, descend]
  draw: [guess, paint]
