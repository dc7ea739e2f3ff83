# One token through the widest matrix of a model of 70 billion weights.
dims: {M: 28672, K: 8192}
buffers:
  w: {type: f16, shape: [M, K], role: in}
  x: {type: f32, shape: [K], role: in}
  y: {type: f32, shape: [M], role: out}
rules:
  project: y[i] = sum(w[i, k] * x[k] for k)
