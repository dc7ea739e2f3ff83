buffers:
  x:      {type: i32, shape: [3, 2], role: in, boundary: clamp}
  beyond: {type: i32, shape: [2], role: out}
  total:  {type: i32, shape: [2], role: out}
  front:  {type: i32, shape: [1], role: out}
funcs:
  first_half(a) -> r: |
    n = len(a) / 2
    r[i] = a[i] for i in n
rules:
  once: |
    beyond = padded(x, 9)[5]
    front = first_half(x[2])
  add: total += padded(x, zero)[row-1]
programs:
  run: [once, {repeat: 3, as: row, steps: [add]}]
