# lbm.yaml with the nine directions of a cell side by side.
dims: {H: 4096, W: 4096}
consts:
  cx: [0, 1, 0, -1, 0, 1, -1, -1, 1]
  cy: [0, 0, 1, 0, -1, 1, 1, -1, -1]
  weight: [4.0/9, 1.0/9, 1.0/9, 1.0/9, 1.0/9, 1.0/36, 1.0/36, 1.0/36, 1.0/36]
buffers:
  f: {type: f32, shape: [H, W, 9], role: state, boundary: wrap}
rules:
  stream: g[i, j, q] = f[i - cy[q], j - cx[q], q] for i in H, j in W, q in 9
  collide: |
    rho[i, j] = sum(g[i, j, q] for q)
    ux[i, j] = sum(cx[q] * g[i, j, q] for q) / rho[i, j]
    uy[i, j] = sum(cy[q] * g[i, j, q] for q) / rho[i, j]
    cu[i, j, q] = 3 * (cx[q] * ux[i, j] + cy[q] * uy[i, j])
    speed = ux * ux + uy * uy
    f[i, j, q] = g[i, j, q] + 1.2 * (weight[q] * rho[i, j] * (1 + cu[i, j, q] + 0.5 * cu[i, j, q] * cu[i, j, q] - 1.5 * speed[i, j]) - g[i, j, q])
programs:
  run:
    - {repeat: 20, steps: [stream, collide]}
