# A Llama, on T tokens from the position pos on. Between these programs, model.go runs the products
# that fill q, k, v, gate, up, delta and logits; their specs are matrix.yaml and product.yaml.
imports: [nn, random]
dims:
  T: dynamic
  Context: dynamic
  Layers: dynamic
  D: dynamic
  Hidden: dynamic
  Vocab: dynamic
  Groups: dynamic   # heads of keys and values
  Share: dynamic    # heads of queries for each of those
  Pairs: dynamic
  Head: 2 * Pairs
params: {layer: i32, norm: i32, pos: i32, eps: f32, temperature: f32, seed: u32}
buffers:
  gain:   {type: f32, shape: [2 * Layers + 1, D], role: in}
  freq:   {type: f32, shape: [Pairs], role: in}
  scale:  {type: f32, shape: [Pairs], role: in}
  keys:   {type: f16, shape: [Layers, Groups, Context, Head], role: state}
  values: {type: f16, shape: [Layers, Groups, Context, Head], role: state}
  x:      {type: f32, shape: [T, D], role: state}
  delta:  {type: f32, shape: [T, D], role: in}   # the embeddings, and then what each half of a layer adds
  normed: {type: f32, shape: [T, D], role: out}
  q:      {type: f32, shape: [T, Groups * Share * Head], role: in}
  k:      {type: f32, shape: [T, Groups * Head], role: in}
  v:      {type: f32, shape: [T, Groups * Head], role: in}
  mixed:  {type: f32, shape: [T, Groups * Share * Head], role: out}
  gate:   {type: f32, shape: [T, Hidden], role: in}
  up:     {type: f32, shape: [T, Hidden], role: in}
  hidden: {type: f32, shape: [T, Hidden], role: out}
  logits: {type: f32, shape: [1, Vocab], role: in}
  next:   {type: i32, role: out}
funcs:
  # Element d of head h, once each pair of neighbours has been turned by an angle that grows with the position.
  rope(u, t, h, d): |
    angle = f32(pos + t) * freq[d / 2]
    here, other = u[t, h * Head + d], u[t, h * Head + (d ^ 1)]
    scale[d / 2] * (here * cos(angle) + select(d % 2 == 0, -other, other) * sin(angle))
rules:
  residual:
    workgroup: 256
    do: |
      x = select(norm > 0, x, 0) + delta
      normed = nn.rms_norm(x, gain[norm], eps)
  remember: |
    keys[layer, g, pos + t, d] = rope(k, t, g, d) for t in T
    values[layer, g, pos + t, d] = v[t, g * Head + d] for t in T
  attention: |
    query[g, s, t, d] = rope(q, t, g * Share + s, d) * rsqrt(f32(Head)) for g in Groups for s in Share for t in T for d in Head
    score[g, s, t, j] = select(j <= pos + t, sum(query[g, s, t, d] * keys[layer, g, j, d] for d), -inf)
    weight = nn.softmax(score)
    heads[g, s, t, d] = sum(weight[g, s, t, j] * values[layer, g, j, d] for j)
    mixed[t, i] = heads[i / Head / Share, i / Head % Share, t, i % Head]
  swiglu: hidden = nn.silu(gate) * up
  # With Gumbel's noise added, the largest logit is a draw from softmax(logits / temperature).
  draw: |
    best = argmax(logits[0, i] - temperature * log(-log(random.uniform(seed, pos, i))) for i)
    next = select(isnan(logits[0, best]), -1, best)
programs:
  # The promise and the pinned workgroup spare the shaders for sizes that no Llama has.
  normalize: {steps: [residual], dispatches: 1}
  attend: [remember, attention]
  activate: [swiglu]
  sample: [draw]
