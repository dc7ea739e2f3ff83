# Vulkan specifies sin and cos only from -pi to pi.
buffers:
  x: {type: f32, shape: [5], role: in}
  sine: {type: f32, shape: [5], role: out}
  cosine: {type: f32, shape: [5], role: out}
rules:
  main: |
    sine = sin(x)
    cosine = cos(x)
