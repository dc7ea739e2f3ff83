dims: {N: 20011}
buffers:
  h: {type: i32, shape: [7], role: out}
rules:
  main:
   workgroup: 1024
   do: |
    p[i] = sum(k % 5 for k in i+1) for i in N
    h[p[i] % 7] += 1
