# What an addition that overflows has rounded away is -Inf, which must not reach the total.
dims: {N: dynamic, G: dynamic}
params: {huge: {type: f32, default: 3e38}}
buffers:
  large:  {type: f32, shape: [G]}
  small:  {type: f32, shape: [8]}
  totals: {type: f32, shape: [3], role: out}
rules:
  add: |
    large[(k & 1) * (G - 1)] += huge for k in N
    small[k & 1] += huge for k in N
  pick: totals[t] = select(t == 0, large[G - 1], select(t == 1, small[1], sum(huge - f32(k) for k in N)))
