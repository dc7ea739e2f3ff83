# Statistics of each channel of a photo, and Reinhard's global tone mapping.
dims: {H: dynamic, W: dynamic}
shapes:
  Image: [H, W, 4]
params:
  key: {type: f32, default: 0.18} # the luminance that the photo's average moves to
buffers:
  pixels:    {type: u8, shape: Image, role: in}
  toned:     {type: u8, shape: Image, role: out}
  low:       {type: i32, shape: [4], role: out}
  high:      {type: i32, shape: [4], role: out}
  mean:      {type: f32, shape: [4], role: out}
  deviation: {type: f32, shape: [4], role: out}
  exposure:  {type: f32, role: out}
funcs:
  square(v): v * v
  # From an sRGB level to linear light, and back.
  decode(level): |
    v = f32(level) / 255
    select(v <= 0.04045, v / 12.92, pow((v + 0.055) / 1.055, 2.4))
  encode(v): u8(255 * select(v <= 0.0031308, 12.92 * v, 1.055 * pow(v, 1 / 2.4) - 0.055) + 0.5)
rules:
  measure: |
    low[c] = min(pixels[i, j, c] for i, j)
    high[c] = max(pixels[i, j, c] for i, j)
    mean[c] = mean(f32(pixels[i, j, c]) for i, j)
    deviation[c] = sqrt(mean(square(f32(pixels[i, j, c]) - mean[c]) for i, j))
  linearize: |
    light = decode(pixels)
    luminance[i, j] = 0.2126 * light[i, j, 0] + 0.7152 * light[i, j, 1] + 0.0722 * light[i, j, 2]
  expose: |
    exposure = key / exp(mean(log(luminance + 0.001)))
    white = max(exposure * max(luminance), 1)
  compress: |
    exposed = exposure * luminance
    gain = exposure * (1 + exposed / square(white)) / (1 + exposed)
    toned[i, j, c] = select(c < 3, encode(gain[i, j] * light[i, j, c]), pixels[i, j, c])
programs:
  develop: [measure, linearize, expose, compress]
