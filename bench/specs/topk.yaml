# The likeliest tokens of a language model, for a batch of sequences.
dims: {Rows: 1024, N: 128256, K: 40}
buffers:
  x:    {type: f32, shape: [Rows, N], role: in}
  best: {type: f32, shape: [Rows, K], role: out}
  at:   {type: i32, shape: [Rows, K], role: out}
rules:
  choose: best, at = topk(x, K)
