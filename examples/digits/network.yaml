# A convolutional network that tells ten classes of small grey images apart. Under MPI each rank takes a part of the batch.
kiln: 1
imports: [nn, random]
dims: {Batch: dynamic, Side: 28, Classes: 10, Strokes: 8, Parts: 16}
distribute: Batch
params:
  step: {type: i32, default: 1}
  rate: {type: f32, default: 0.003}
buffers:
  pixels: {type: u8, shape: [Batch, 1, Side, Side], role: in}
  label:  {type: u8, shape: [Batch], role: in}
  loss:   {type: f32, role: out}
  guess:  {type: u8, shape: [Batch], role: out}
  # The weights, and Adam's two moments of each.
  w1: &first  {type: f32, shape: [Strokes, 1, 5, 5], role: state}
  w2: &second {type: f32, shape: [Parts, Strokes, 5, 5], role: state}
  w3: &third  {type: f32, shape: [Classes, Parts, 4, 4], role: state}
  m1: *first
  v1: *first
  m2: *second
  v2: *second
  m3: *third
  v3: *third
rules:
  # This variance keeps the signal's size from layer to layer.
  scatter(w, stream): w = random.normal(1, stream, flat_index(w)) * sqrt(2 / f32(len(w, 1) * len(w, 2) * len(w, 3)))
  look: |
    strokes = nn.relu(nn.conv2d(f32(pixels) / 255 - 0.125, w1, 2, 0))
    parts = nn.relu(nn.max_pool2d(nn.conv2d(strokes, w2, 1, 0), 2))
    score[n, k] = sum(parts[n, c, i, j] * w3[k, c, i, j] for c, i, j)
  improve: |
    loss = nn.cross_entropy(score, label)
    g1, g2, g3 = grad(loss, w1, w2, w3)
    nn.adam(w1, g1, m1, v1, step, rate)
    nn.adam(w2, g2, m2, v2, step, rate)
    nn.adam(w3, g3, m3, v3, step, rate)
  choose: guess[n] = argmax(score[n, k] for k)
programs:
  initialise: ["scatter(w1, 1)", "scatter(w2, 2)", "scatter(w3, 3)"]
  learn: [look, improve]
  classify: [look, choose]
