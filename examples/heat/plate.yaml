# Heat spreading over a plate whose opposite edges are joined.
kiln: 1
dims: {H: dynamic, W: dynamic}
distribute: H
consts:
  # The centre and the radius of each hot disc, as fractions of the plate.
  discs: [[0.3, 0.3, 0.15], [0.62, 0.7, 0.2], [0.93, 0.2, 0.06]]
params:
  steps: {type: i32, default: 2000}
buffers:
  u: {type: f32, shape: [H, W], role: state, boundary: wrap}
  pixels: {type: u8, shape: [H, W, 4], role: out}
  average: {type: f32, role: out}
  peak: {type: f32, role: out}
funcs:
  inside(y, x, d): |
    dy, dx = y - discs[d, 0], x - discs[d, 1]
    dy*dy + dx*dx < discs[d, 2] * discs[d, 2]
rules:
  ignite: u[i, j] = f32(any(inside((f32(i) + 0.5) / f32(H), (f32(j) + 0.5) / f32(W), d) for d in 3))
  diffuse: u[i, j] += 0.2 * (u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1] - 4 * u[i, j])
  # Black, red, yellow, white: each channel rises over a third of the range.
  paint: |
    average = mean(u)
    peak = max(u)
    pixels[i, j, c] = select(c == 3, 255, i32(255 * clamp(3 * u[i, j] / peak - f32(c), 0, 1)))
programs:
  simulate:
    - ignite
    - {repeat: steps, steps: [diffuse]}
    - paint
