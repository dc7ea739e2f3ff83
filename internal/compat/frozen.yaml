kiln: 1
dims:
  N: dynamic
  Bins: 4
distribute: N
shapes:
  Line: [N]
  Counts: [Bins]
  Cube: [N, Bins, N]
consts:
  weights: [1, 10, 100, 1000]
params:
  limit: {type: i32, default: 50}
  rate: {type: f32, default: 0.25}
buffers:
  A: {type: f32, shape: [N, N], role: in, format: csr}
  keys: {type: u8, shape: Line, role: in}
  u: {type: f32, shape: Line, role: state, boundary: wrap}
  product: {type: f16, shape: Line, role: out}
  hist: {type: i32, shape: Counts, role: out}
  passes: {type: i32, role: out}
rules:
  count: hist[keys[i]] += weights[keys[i]]
  multiply: product[i] = sum(A[i, j] * u[j] for j)
  diffuse: |
    u[i] += rate * (u[i-1] - 2*u[i] + u[i+1])
    peak = max(u)
    passes = pass + 1
programs:
  tally: [count]
  apply: [multiply]
  settle:
    - {repeat: limit, as: pass, until: peak < 5, steps: [diffuse]}
