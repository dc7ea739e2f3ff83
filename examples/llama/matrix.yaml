# One matrix of a model, in the type that its file stores. Each may have another, so this is generated once for each type.
types: {weight: f32}
dims: {Out: dynamic, In: dynamic, Unpacked: dynamic}
require: [Unpacked <= Out]
buffers:
  w:      {type: weight, shape: [Out, In], role: in}
  bias:   {type: f32, shape: [Out], role: in}
  x:      {type: f32, shape: [1, In], role: in}
  y:      {type: f32, shape: [1, Out], role: out}
  # These are the w and the bias of a product.yaml. A matrix that no batch needs leaves them empty.
  halves: {type: f16, shape: [Unpacked, In], role: out}
  offset: {type: f32, shape: [Unpacked], role: out}
rules:
  multiply: y[t, i] = sum(w[i, k] * x[t, k] for k) + bias[i]
  copy: |
    halves[i, k] = w[i, k] for i in Unpacked
    offset[i] = bias[i] for i in Unpacked
programs:
  apply: {steps: [multiply], dispatches: 1}
  unpack: [copy]
