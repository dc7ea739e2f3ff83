# Counts follow outer passes, and skipped steps leave values that are carried by swaps, in temps and in state.
dims: {N: dynamic}
buffers:
  u: {type: i32, shape: [N], role: state, boundary: wrap}
  t: {type: i32, shape: [N], boundary: wrap}
  acc: {type: i32}
  n: {type: i32, role: out}
  log: {type: i32, shape: [6], role: out}
  unset: {type: i32, shape: [N], role: out}
rules:
  shift: u[i] = u[i-1] + 1
  weigh: n += q * p
  keep: t[i] = u[i] + t[i-1]
  reset: |
    u[i] = u[i-1] - u[i]
    acc = 0
  record: |
    acc += sum(t)
    log[p] = acc
  tick: n += 1
  hidden: n += p
  start: |
    t = 0
    acc = 0
  never: late = u + 1
  finish: unset = late
programs:
  run:
    - start
    - repeat: 6
      as: p
      steps:
        - {repeat: p + 1, as: q, steps: [{repeat: p - q, steps: [shift]}, weigh]}
        - {if: p % 2 == 1, steps: [keep]}
        - {if: sum(u) % 3 == 0, steps: [reset]}
        - record
        - {repeat: 2 * p, until: n % 5 == 0, steps: [tick]}
        - {repeat: p / 2, as: p, steps: [hidden]}
    - {if: n < 0, steps: [never]}
    - finish
