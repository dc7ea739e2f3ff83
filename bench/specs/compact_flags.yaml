# compact.yaml with flags of 0 and 1, and their running sum.
dims: {N: 67108864}
buffers:
  x:     {type: f32, shape: [N], role: in}
  kept:  {type: f32, shape: [N], role: state}
  found: {type: i32, role: out}
rules:
  filter: |
    flag = i32(x > 0.5)
    upto[i] = sum(flag[k] for k if k <= i) for i in N
    kept[upto[i] - 1] = x[i] if flag[i] == 1
    found = upto[N-1]
