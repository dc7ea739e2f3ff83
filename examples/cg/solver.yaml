# Conjugate gradients with a Jacobi preconditioner, for a symmetric positive definite A.
kiln: 1
dims: {N: dynamic}
distribute: N
params:
  tolerance: {type: f64, default: 1e-10}
  limit: {type: i32, default: 10000}
buffers:
  A: {type: f64, shape: [N, N], role: in, format: csr}
  b: {type: f64, shape: [N], role: in}
  x: {type: f64, shape: [N], role: out}
  iterations: {type: i32, role: out}
  residual: {type: f64, role: out}
rules:
  start: |
    diagonal[i] = A[i, i]
    r = b
    p = r / diagonal
    rho = sum(r * p)
    norm = sqrt(sum(b * b))
    left = norm
  step: |
    q[i] = sum(A[i, j] * p[j] for j)
    alpha = rho / sum(p * q)
    x += alpha * p
    r -= alpha * q
    next = sum(r * r / diagonal)
    left = sqrt(sum(r * r))
    p = r / diagonal + next / rho * p
    rho = next
    iterations += 1
  # The residual that the loop carries drifts, so this one is computed from x.
  measure: |
    e[i] = b[i] - sum(A[i, j] * x[j] for j)
    residual = select(norm > 0, sqrt(sum(e * e)) / norm, 0)
programs:
  solve:
    - start
    - {repeat: limit, while: left > tolerance * norm, steps: [step]}
    - measure
