# Added to 1, a term of 5e-8 rounds away whole.
# The targets lead to each form of residual: copies in shared memory, a word for each element, and a hash table.
dims: {N: dynamic, Few: dynamic, Many: dynamic, Most: dynamic}
params: {tiny: {type: f32, default: 5e-8}, n: i32}
buffers:
  key:    {type: i32, shape: [N]}
  fixed:  {type: f32, shape: [3], role: out}
  few:    {type: f32, shape: [Few]}
  many:   {type: f32, shape: [Many]}
  most:   {type: f32, shape: [Most]}
  some:   {type: f32, shape: [Most]}
  picked: {type: f32, shape: [5], role: out}
  cold:   {type: f32, role: out}
rules:
  fill:
    fuse: false
    do: |
      key[i] = select(i % 2 == 0, 1, 8 * i)
      fixed = 1
      few = 1
      many = 1
      most = 1
      some = 1
  small: {do: "fixed[key[i] % 8] += tiny for i in N", fuse: false}
  dynamic: few[key[i] % 8] -= tiny / 4 for i in N
  large: |
    many[key[i] % Many] += tiny for i in N
    many[key[i] % Many] += tiny for i in N
  sparse: most[key[i]] += tiny for i in N
  counted: some[key[i]] += select(key[i] == 1, tiny, 2) for i in n
  pick: |
    picked[0] = few[1]
    picked[1] = many[1]
    picked[2] = most[1]
    picked[3] = some[1]
    picked[4] = some[8]
    cold = max(most[i] for i if i != 1)
