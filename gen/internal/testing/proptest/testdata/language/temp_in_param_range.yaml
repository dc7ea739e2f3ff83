params: {p: i32}
buffers:
  y: {type: i32, shape: [6], role: out}
rules:
  start: t[i] = i for i in 6
  scale: t[i] = 10 * t[i] for i in p
  total: t[i] += t[i-1] for i in ordered(1, pass + 2)
  finish: y = t
programs:
  run: [start, scale, {repeat: 3, as: pass, steps: [total]}, finish]
