# A batch of tokens times a matrix that matrix.yaml has unpacked, so that one set of tiles serves weights of every type.
# Both factors are f16, which lets matrix units multiply them.
dims: {T: dynamic, Out: dynamic, In: dynamic}
buffers:
  w:    {type: f16, shape: [Out, In], role: in}
  bias: {type: f32, shape: [Out], role: in}
  x:    {type: f32, shape: [T, In], role: in}
  xh:   {type: f16, shape: [T, In]}
  y:    {type: f32, shape: [T, Out], role: out}
rules:
  round: {do: xh = x, fuse: false}   # once, and not for each row of w
  multiply: y[t, i] = sum(w[i, k] * xh[t, k] for k) + bias[i]
programs:
  apply: {steps: [round, multiply], dispatches: 2}
