dims: {N: dynamic, Levels: 32 - clz(N - 1), Padded: 1 << Levels, Fixed: "ctz(rotl(3, 4))"}
params: {mask: {type: u64, default: 0xF00000000F}}
buffers:
  x: {type: i32, shape: [N], role: in}
  y: {type: i32, shape: [Padded], role: out}
  z: {type: i32, shape: [Fixed, popcount(N)], role: out}
  passes: {type: i32, role: out}
rules:
  pad: y[i] = x[i] for i in mulhi(N, 1 << 30)
  fill: z = Levels
  tick: passes += 1
programs:
  run: [pad, fill, {repeat: popcount(mask), steps: [tick]}, {repeat: Levels, steps: [tick]}]
