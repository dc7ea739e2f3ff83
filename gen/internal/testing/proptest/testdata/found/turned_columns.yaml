dims: {A: 2, B: 30, C: 3}
buffers:
  x: {type: i32, shape: [A, B, C], role: state}
rules:
  main: |
    x[i,j,k] -= max(x[i,l,k] for l)
    x[i,j,k] += sum(x[i,l,k] for l)
