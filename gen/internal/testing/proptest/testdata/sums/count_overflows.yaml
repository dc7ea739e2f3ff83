dims: {N: dynamic}
buffers:
  pairs: {type: i32, role: out}
rules:
  add: pairs = count(i != j for i in N for j in N)
