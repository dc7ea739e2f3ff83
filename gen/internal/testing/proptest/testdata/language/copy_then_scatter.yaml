dims: {N: dynamic, M: dynamic}
buffers:
  data: {type: f32, shape: [N], role: in}
  at: {type: i32, shape: [M], role: in}
  y: {type: f32, shape: [N], role: out}
rules:
  main: |
    y = data
    y[at[i]] += 0.5
programs:
  run: {steps: [main], dispatches: 1}
