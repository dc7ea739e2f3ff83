dims: {N: dynamic}
buffers:
  y: {type: i32, shape: [2*N], role: state}
  z: {type: i32, shape: [2*N], role: state}
rules:
  main: |
    y[2*j] = y[2*j+1] for j in N
    y[2*j+1] = 5 for j in N
    z[2*j] = j for j in N
    z[2*j+1] = -j for j in N
