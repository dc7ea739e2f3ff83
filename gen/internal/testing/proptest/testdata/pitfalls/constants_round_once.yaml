# Each value lies just past a tie between two 16-bit floats, and rounds to that tie in f32 or f64.
params: {wide: i64, unsigned: u64}
buffers:
  converted: {type: f16, shape: [2], role: out}
  stored:    {type: f16, shape: [2], role: out}
  whole:     {type: bf16, shape: [4], role: out}
rules:
  round: |
    converted[0] = f16(1.00048828125 + 1e-30)
    converted[1] = f16(-1.00146484375 + 1e-30)
    stored[0] = 1.00048828125 + 1e-30
    stored[1] = 1.00048828125
    whole[0] = bf16(1<<24 + 1<<16 + 1)
    whole[1] = bf16(wide)
    whole[2] = bf16(-wide)
    whole[3] = bf16(unsigned)
