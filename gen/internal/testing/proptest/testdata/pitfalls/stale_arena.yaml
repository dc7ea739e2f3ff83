# Temps and outs start at zero in every run, whatever the arena and the last run left.
buffers:
  at: {type: i32, shape: [3], role: in}
  part: {type: f32, shape: [5], role: temp}
  tally: {type: f32, shape: [5], role: temp}
  y: {type: f32, shape: [5], role: out}
rules:
  main: |
    part[at[i]] = 1
    tally[at[i]] += 10
    y[i] += part[4-i] + tally[i]
