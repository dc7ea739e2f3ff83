# Constants must keep their digits, signs, types and infinities in the shader's text.
buffers:
  one: {type: f32, role: in}
  y: {type: f32, shape: [6], role: out}
  wide: {type: f64, shape: [2], role: out}
  whole: {type: i64, shape: [2], role: out}
rules:
  main: |
    y[0] = one * 1.00000012
    y[1] = one - -2
    y[2] = one / 2
    y[3] = one * -inf
    y[4] = one * 3.4028234e38
    y[5] = one + nan
    wide[0] = f64(one) * 0.1
    wide[1] = f64(one) * 1e300
    whole[0] = i64(one) + -9223372036854775808
    whole[1] = i64(i32(one) + -2147483648)
