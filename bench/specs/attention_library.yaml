# attention.yaml as a call of the standard library, whose weights stay in f32.
imports: [nn]
dims: {Heads: 64, S: 2048, D: 128}
buffers:
  query: {type: f16, shape: [Heads, S, D], role: in}
  key:   {type: f16, shape: [Heads, S, D], role: in}
  value: {type: f16, shape: [Heads, S, D], role: in}
  y:     {type: f16, shape: [Heads, S, D], role: out}
rules:
  attend: y = nn.causal_attention(query, key, value)
