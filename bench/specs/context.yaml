# Three ways to score the part of a key cache that is in use.
dims: {H: 8, E: 64, Ctx: 32768}
params: {at: i32}
buffers:
  q:   {type: f32, shape: [H, E], role: in}
  kc:  {type: f16, shape: [H, Ctx, E], role: in}
  pos: {type: i32, role: in}
  s:   {type: f32, shape: [H, Ctx], role: state}
rules:
  masked:  s[h, j] = select(j <= pos, sum(q[h, e] * kc[h, j, e] for e), -inf)
  guarded: s[h, j] = sum(q[h, e] * kc[h, j, e] for e) if j <= pos
  ranged:  s[h, j] = sum(q[h, e] * kc[h, j, e] for e) for j in at+1
programs: {masked: [masked], guarded: [guarded], ranged: [ranged]}
