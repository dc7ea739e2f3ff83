# Inlined into each other, these would read the first array 4^10 times.
buffers:
  u: {type: i32, shape: [9, 11], role: state, boundary: wrap}
rules:
  blur: u[i, j] = u[i-1, j] + 2 * u[i+1, j] + 3 * u[i, j-1] - u[i, j+1]
programs:
  run: [blur, blur, blur, blur, blur, blur, blur, blur, blur, blur]
