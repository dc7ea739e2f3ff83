dims: {N: dynamic}
params: {v: i32}
buffers:
  x:       {type: i16, shape: [N]}
  least:   {type: i32, role: out}
  back:    {type: i32, role: out}
  wrapped: {type: i32, role: out}
  guarded: {type: i32, role: out}
  wide:    {type: i64, role: out}
rules:
  fill: x = v
  add: |
    least = sum(x[k] for k in 65536)
    back = sum(i16(select(k < N, 32767, -32767)) for k in 2*N + 1)
    wrapped = sum(x * 1)
    guarded = select(N < 65536, sum(x), 7)
    wide = sum(i64(x))
