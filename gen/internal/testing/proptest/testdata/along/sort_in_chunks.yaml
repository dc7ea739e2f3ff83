# Each key comes about ten times, far apart, so an unstable pass shows.
dims: {N: dynamic}
buffers:
  order: {type: i32, shape: [2], role: out}
  top:   {type: i32, shape: [2, 25], role: out}
  at:    {type: i32, shape: [2, 25], role: out}
rules:
  main: |
    key[r, i] = (i * 7919 + r) % 1009 - 500 for r in 2, i in N
    place = argsort(key)
    order[r] = sum(place[r, i] * (i * i | 1) for i)
    top, at = topk(key, 25)
