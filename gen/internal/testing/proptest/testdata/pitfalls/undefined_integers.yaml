# GLSL leaves signed %, wide shifts and float-to-int out of range undefined.
buffers:
  a: {type: i32, shape: [6], role: in}
  b: {type: i32, shape: [6], role: in}
  x: {type: f32, shape: [6], role: in}
  ring: {type: i32, shape: [7], role: in, boundary: wrap}
  rest: {type: i32, shape: [6], role: out}
  left: {type: i32, shape: [6], role: out}
  right: {type: i32, shape: [6], role: out}
  logical: {type: u32, shape: [6], role: out}
  signed: {type: i32, shape: [6], role: out}
  unsigned: {type: u32, shape: [6], role: out}
  wrapped: {type: i32, shape: [6], role: out}
rules:
  main: |
    rest = a % b
    left = a << abs(b)
    right = a >> abs(b)
    logical = u32(a) >> abs(b)
    signed = i32(x)
    unsigned = u32(x)
    wrapped[i] = ring[a[i]]
