# Counter-based random numbers. A value depends only on its three arguments, so it is the same on every back end and in any
# order of evaluation. Each argument is an `i32` or a `u32`, taken as `u32`; only a constant `n` may not be negative.
# Give each row, path or use its own `stream`, and count along it with `n`.
# These are scalar funcs: they also apply to whole arrays, and may stand in a func's loop.
funcs:
  # A `u32`: word `n % 4` of Philox4x32-10 with the key (`seed`, 0) and the counter (`n / 4`, `stream`, 0, 0).
  bits(seed, stream, n): |
    at = _position(n)
    a, b, c, d = _philox(seed, stream, at >> 2)
    select(at & 2 == 0, select(at & 1 == 0, a, b), select(at & 1 == 0, c, d))

  # An `f32` strictly between 0 and 1: `(f32(bits >> 9) + 0.5) / 2^23`.
  uniform(seed, stream, n): _unit(bits(seed, stream, n))

  # A standard normal `f32`, by the Box-Muller transform: `sqrt(-2 log u) * cos(2 pi v)` for even `n` and the same with `sin`
  # for odd, where `u` and `v` are `uniform` at `n &^ 1` and `n | 1`. Its size is at most 5.77.
  normal(seed, stream, n): |
    at = _position(n)
    a, b, c, d = _philox(seed, stream, at >> 2)
    u, v = _unit(select(at & 2 == 0, a, c)), _unit(select(at & 2 == 0, b, d))
    sqrt(-2 * log(u)) * select(at & 1 == 0, cos(2 * pi * v), sin(2 * pi * v))

  # In halves, because u32 alone would refuse a negative constant and accept a float.
  _word(x): u32(x >> 16 & 0xFFFF) << 16 | u32(x & 0xFFFF)

  # Plainer than _word, so that the optimiser can see which n share a block.
  _position(n): u32(n | 0)

  _unit(word): (f32(word >> 9) + 0.5) * (1.0 / 8388608)

  # The rounds are written out, so that calls with the same block are one expression and share their work.
  _philox(seed, stream, block): |
    a, b, c, d, k0, k1 = block, _word(stream), u32(0), u32(0), _word(seed), u32(0)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d, k0, k1 = _round(a, b, c, d, k0, k1)
    a, b, c, d

  _round(a, b, c, d, k0, k1): |
    m0, m1 = u32(0xD2511F53), u32(0xCD9E8D57)
    mulhi(m1, c) ^ b ^ k0, m1 * c, mulhi(m0, a) ^ d ^ k1, m0 * a, k0 + 0x9E3779B9, k1 + 0xBB67AE85
