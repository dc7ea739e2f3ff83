# The host decides these steps, and must wrap as a kernel would.
imports: [random]
params: {seed: {type: u32, default: 4000000007}}
buffers:
  taken: {type: i32, shape: [12], role: out}
rules:
  one: taken[p] += 1
  ten: taken[p] += 10
programs:
  run:
    - repeat: 12
      as: p
      steps:
        - {if: "random.bits(seed, 0, p) % 3 == 0", steps: [one]}
        - {if: p * 1103515245 + 12345 < 0, steps: [ten]}
