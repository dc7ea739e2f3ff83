dims: {D: dynamic, H: dynamic, Each: D / H}
buffers:
  y: {type: i32, shape: [H, Each], role: out}
rules:
  r: y = 1
