# Equal keys keep their order and their own bits, and a real -inf comes before the filling of a short row.
dims: {N: dynamic}
buffers:
  x:      {type: f32, shape: [2, N], role: in}
  sorted: {type: u32, shape: [2, N], role: out}
  order:  {type: i32, shape: [2, N], role: out}
  top:    {type: u32, shape: [2, 11], role: out}
  at:     {type: i32, shape: [2, 11], role: out}
funcs:
  pattern(v): select(isnan(v), 1, bits(v))
rules:
  main: |
    sorted = pattern(sort(x))
    order = argsort(x)
    best, at = topk(x, 11)
    top = pattern(best)
