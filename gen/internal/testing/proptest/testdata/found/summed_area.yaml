dims: {H: dynamic, W: dynamic}
buffers:
  x: {type: i32, shape: [H, W], role: in}
  y: {type: i32, shape: [H, W], role: out}
rules:
  main: |
    y[i,j] = sum(x[a,b] for a in i+1, b in j+1)
