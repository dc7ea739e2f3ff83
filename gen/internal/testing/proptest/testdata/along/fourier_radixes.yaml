# 210 has every radix. A scalar part is the same at each point, and a length of 1 changes nothing.
buffers:
  a:   {type: f64, shape: [210], role: state}
  b:   {type: f64, shape: [210], role: state}
  c:   {type: f16, shape: [3, 16], role: in}
  re:  {type: f32, shape: [3, 16], role: out}
  im:  {type: f32, shape: [3, 16], role: out}
  one: {type: f32, shape: [2, 1], role: state}
  two: {type: f32, shape: [2, 1], role: out}
rules:
  main: |
    a, b = fft(a, b)
    re, im = ifft(1.5, c)
    two, one = fft(2, one)
