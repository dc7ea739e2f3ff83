# Each step reads what other workgroups wrote, so only a new dispatch after a barrier can order them.
dims: {N: 300007}
buffers:
  u: {type: i32, shape: [N], role: temp}
  check: {type: i32, role: out}
rules:
  start: u[i] = i % 17
  mix: |
    total = sum(u)
    u[i] = (u[N-1-i] + total % 5 + i) % 17
  finish: check = sum(u[i] * i for i)
programs:
  run:
    - start
    - {repeat: 3, steps: [mix]}
    - finish
