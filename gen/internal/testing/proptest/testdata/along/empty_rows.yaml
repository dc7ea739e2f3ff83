dims: {N: dynamic}
buffers:
  x:      {type: f32, shape: [2, N], role: in}
  none:   {type: f32, shape: [N, 4], role: in}
  y:      {type: f32, shape: [2, N], role: out, boundary: zero}
  sorted: {type: f32, shape: [2, N], role: out}
  top:    {type: f32, shape: [2, 2], role: out}
  at:     {type: i32, shape: [2, 2], role: out}
  re:     {type: f32, shape: [N, 4], role: out}
  im:     {type: f32, shape: [N, 4], role: out}
rules:
  main: |
    y[r, t] = y[r, t+1] + x[r, t] for t in reversed(N-1)
    sorted = sort(x)
    top, at = topk(x, 2)
    re, im = fft(none, 0)
