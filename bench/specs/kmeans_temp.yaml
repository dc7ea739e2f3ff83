# kmeans.yaml with the distances in a temp.
dims: {N: 2097152, D: 32, K: 256}
buffers:
  x:      {type: f32, shape: [N, D], role: in}
  centre: {type: f32, shape: [K, D], role: in}
  total:  {type: f32, shape: [K, D]}
  size:   {type: i32, shape: [K]}
  moved:  {type: f32, shape: [K, D], role: out}
funcs:
  square(v): v * v
rules:
  assign: |
    distance[i, k] = sum(square(x[i, d] - centre[k, d]) for d)
    label[i] = argmin(distance[i, k] for k)
  gather: |
    total[label[i], d] += x[i, d] for i in N
    size[label[i]] += 1 for i in N
  move: moved[k, d] = total[k, d] / f32(max(size[k], 1))
