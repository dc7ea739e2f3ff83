dims: {N: dynamic, Many: dynamic}
params: {v: f32}
buffers:
  few:    {type: f32, shape: [2000]}
  many:   {type: f32, shape: [Many]}
  picked: {type: f32, shape: [2], role: out}
rules:
  small: {do: "few[i / N] += v for i in N", fuse: false}
  large: {do: "many[i / N] += v for i in N", fuse: false}
  pick: picked[0] = few[0]; picked[1] = many[0]
