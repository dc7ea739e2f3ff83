# Multigrid V-cycles for Poisson's equation, -laplace(u) = f, on the unit square with u = 0 on its edge.
dims: {N: 255, Limit: 30}
consts:
  tent: [0.5, 1, 0.5]
  # Chebyshev's weights: two Jacobi sweeps with these damp the rough half of an error most.
  light: 0.562
  heavy: 1.39
params:
  tolerance: {type: f64, default: 1e-10}
buffers:
  f:       {type: f64, shape: [N, N], role: in}
  u:       {type: f64, shape: [N, N], role: out}
  history: {type: f64, shape: [Limit], role: out} # the relative residual after each cycle
  cycles:  {type: i32, role: out}
funcs:
  # These take a grid of any size. b is f times the square of the grid's spacing.
  residual(u, b) -> r: |
    p = padded(u, zero)
    r[i, j] = b[i, j] + p[i-1, j] + p[i+1, j] + p[i, j-1] + p[i, j+1] - 4 * p[i, j]
  relax(u, b, weight) -> v: v = u + weight / 4 * residual(u, b)
  # Smooths from zero, and hands what is left to the next coarser grid.
  down(b) -> u, coarse: |
    u = relax(light / 4 * b, b, heavy)
    r = residual(u, b)
    coarse[i, j] = sum(tent[y] * tent[x] * r[2*i+y, 2*j+x] for y, x) for i in len(b, 0) / 2, j in len(b, 1) / 2
  # Adds that grid's correction, interpolated, and smooths again.
  up(u, b, coarse) -> v: |
    p = padded(coarse, zero)
    fine[i, j] = u[i, j] + sum(p[(i-y) >> 1, (j-x) >> 1] for y in 2, x in 2) / 4
    v = relax(relax(fine, b, light), b, heavy)
rules:
  start: |
    b = f / f64((N+1) * (N+1))
    r = b
    norm = sqrt(sum(b * b))
    left = norm
  cycle: |
    e255, b127 = down(r)
    e127, b63 = down(b127)
    e63, b31 = down(b63)
    e31, b15 = down(b31)
    e15, b7 = down(b15)
    e7, b3 = down(b7)
    e3, b1 = down(b3)
    small = up(e15, b15, up(e7, b7, up(e3, b3, b1 / 4)))
    u += up(e255, r, up(e127, b127, up(e63, b63, up(e31, b31, small))))
  measure: |
    r = residual(u, b)
    left = sqrt(sum(r * r))
    history[pass] = left / norm
    cycles = pass + 1
programs:
  solve:
    - start
    - {repeat: Limit, as: pass, while: left > tolerance * norm, steps: [cycle, measure]}
