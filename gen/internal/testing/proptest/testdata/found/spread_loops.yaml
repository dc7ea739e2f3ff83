# Each of these would take one invocation past lavapipe's cap on loops.
dims: {N: 600, Paths: 600}
buffers:
  a: {type: i32, shape: [N, N], role: temp}
  tails: {type: i32, shape: [3], role: out}
  walks: {type: u32, role: out}
  pair: {type: u32, shape: [2], role: out}
  other: {type: u32, shape: [2], role: out}
funcs:
  walk(state, passes): |
    for _ in passes {
      state = state * 1664525 + 1013904223
    }
    state
rules:
  fill: {do: "a[i, j] = i ^ j", fuse: false}
  main: |
    tails[g] = sum(a[i, j] for i in range(g, N), j)
    walks = sum(walk(u32(i), 25000) for i in Paths)
    pair[i] = walk(u32(i), 40000)
    other[i] = walk(u32(i + 2), 40000)
