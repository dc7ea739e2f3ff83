# Two tones give two peaks, and the inverse gives back the whole numbers that went in.
dims: {N: 15360}
buffers:
  peaks: {type: i32, shape: [2], role: out}
  loud:  {type: i32, role: out}
  wrong: {type: i32, role: out}
funcs:
  phase(n): 2 * pi * f32(n % N) / f32(N)
rules:
  tones: |
    xr[t] = cos(phase(77 * t)) - 2 * sin(phase(9001 * t)) for t in N
    xi[t] = sin(phase(77 * t)) + 2 * cos(phase(9001 * t)) for t in N
    re, im = fft(xr, xi)
    peaks[0] = i32(round(re[77]))
    peaks[1] = i32(round(im[9001]))
    loud = count(abs(re) + abs(im) > 0.25)
  inverse: |
    digit[t] = f32(t * t % 10) for t in N
    dr, di = fft(digit, 0)
    br, bi = ifft(dr, di)
    wrong = count(abs(br - digit) + abs(bi) > 1e-4)
