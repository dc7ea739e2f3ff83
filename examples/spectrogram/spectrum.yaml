# A spectrogram: time runs to the right, frequency upwards, and brightness is power in decibels.
dims:
  Samples: dynamic
  Columns: dynamic
  Window: 1024
  Bins: Window / 2
  Stride: (Samples - 1) / Columns + 1 # the samples that one column stands for
  # Where a column is wider than half a window it sums several, so that no sound falls between them.
  Passes: (Stride + Bins - 1) / Bins
require: [Columns > 0]
consts:
  # Red, green and blue, from the quietest to the loudest.
  palette: [[0, 0, 4], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]]
params:
  depth: {type: f32, default: 90} # the decibels between the loudest point and black
buffers:
  signal: {type: f32, shape: [Samples], role: in, boundary: zero}
  power:  {type: f32, shape: [Columns, Bins]}
  pixels: {type: u8, shape: [Bins, Columns, 4], role: out}
funcs:
  hann(k): 0.5 - 0.5 * cos(2 * pi * f32(k) / f32(Window))
  # Where a window starts, so that a column's windows are spread evenly over it.
  start(column, pass): column * Stride + Stride / Passes * (2 * pass + 1) / 2 - Window / 2
  colour(level, channel): |
    stop = min(i32(4 * level), 3)
    share = 4 * level - f32(stop)
    u8((1 - share) * palette[stop, channel] + share * palette[stop + 1, channel] + 0.5)
rules:
  analyse: |
    frame[c, k] = hann(k) * signal[start(c, pass) + k] for c in Columns, k in Window
    re, im = fft(frame, 0)
    power[c, k] += re[c, k] * re[c, k] + im[c, k] * im[c, k] for c in Columns, k in Bins
  paint: |
    level = max(1 + 10 * log10(power / max(max(power), 1e-30)) / depth, 0)
    pixels[y, c, k] = select(k < 3, colour(level[c, Bins-1-y], k), 255)
programs:
  draw: [{repeat: Passes, as: pass, steps: [analyse]}, paint]
