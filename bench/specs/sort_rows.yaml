# Many short sorts.
dims: {Rows: 65536, N: 1000}
buffers:
  x:      {type: f32, shape: [Rows, N], role: in}
  sorted: {type: f32, shape: [Rows, N], role: out}
  order:  {type: i32, shape: [Rows, N], role: out}
rules:
  arrange: |
    sorted = sort(x)
    order = argsort(x)
