# Layers of neural networks, with PyTorch's meanings and layouts. They compute in `f32` or `f64`, whichever their operands are
# read as, so weights may be stored as `f16` or `bf16`. `eps`, `p`, `step` and `rate` may have any numeric type.
# `relu`, `gelu` and `silu` are scalar funcs; the rest take whole arrays.
imports: [random]
funcs:
  # `max(x, 0)`.
  relu(x): max(x, 0)

  # The exact form, `x * (1 + erf(x / sqrt(2))) / 2`.
  gelu(x): 0.5 * x * (1 + erf(x * sqrt(0.5)))

  # `x * sigmoid(x)`.
  silu(x): x * sigmoid(x)

  # Over the last axis. The row's maximum is subtracted first, so large values do not overflow, and `-inf` gives 0.
  softmax(x) -> y: |
    top[...] = max(x[..., k] for k)
    e[..., j] = exp(x[..., j] - top[...])
    total[...] = sum(e[..., k] for k)
    y[..., j] = e[..., j] / total[...]

  # The logarithm of `softmax`, which stays finite where that is 0 by underflow.
  log_softmax(x) -> y: |
    top[...] = max(x[..., k] for k)
    total[...] = sum(exp(x[..., k] - top[...]) for k)
    y[..., j] = x[..., j] - top[...] - log(total[...])

  # `(x - mean) / sqrt(variance + eps) * gain + bias` over the last axis, with the biased variance.
  # `gain` and `bias` are `[D]` or scalars.
  layer_norm(x, gain, bias, eps) -> y: |
    centre[...] = mean(x[..., k] for k)
    d[..., j] = x[..., j] - centre[...]
    y = rms_norm(d, gain, eps) + bias

  # `x / sqrt(mean(x * x) + eps) * gain` over the last axis. `gain` is `[D]` or a scalar.
  rms_norm(x, gain, eps) -> y: |
    power[...] = mean(x[..., k] * x[..., k] for k)
    unit[..., j] = x[..., j] * rsqrt(power[...] + cast(eps, power[...]))
    y = unit * gain

  # `x` is `[..., In]`, `w` is `[Out, In]`, and `bias` is `[Out]` or a scalar such as 0. The result is `[..., Out]`.
  linear(x, w, bias) -> y: |
    product[..., j] = sum(x[..., k] * w[j, k] for k)
    y = product + bias

  # Scaled dot-product attention. `q` is `[..., S, D]`, `k` is `[..., T, D]` and `v` is `[..., T, E]`; the result is
  # `[..., S, E]`. The leading axes broadcast, so heads can share keys and values.
  attention(q, k, v) -> y: y = _mix(softmax(_scores(q, k)), v)

  # The same, where query `i` sees only the keys 0 to `i`.
  causal_attention(q, k, v) -> y: |
    score = _scores(q, k)
    masked[..., i, j] = select(j <= i, score[..., i, j], -inf)
    y = _mix(softmax(masked), v)

  _scores(q, k) -> score: |
    product[..., i, j] = sum(q[..., i, d] * k[..., j, d] for d)
    score[..., i, j] = product[..., i, j] * rsqrt(cast(len(q, -1), product[..., i, j]))

  _mix(weight, v) -> y: y[..., i, d] = sum(weight[..., i, j] * v[..., j, d] for j)

  # Cross-correlation of `x`, `[..., C, H, W]`, with `w`, `[F, C, KH, KW]`, after `padding` zeros on each side. The result is
  # `[..., F, (H + 2*padding - KH) / stride + 1, (W + 2*padding - KW) / stride + 1]`. `stride` and `padding` are constants or dims.
  # A kernel that is larger than the padded image is an error.
  conv2d(x, w, stride, padding) -> y: |
    # This is empty if the kernel is larger than the padded image. Reading it is then an error, and otherwise costs nothing.
    kernel_fits[i, j] = true for i in len(x, -2) + 2*padding - len(w, 2) + 1 for j in len(x, -1) + 2*padding - len(w, 3) + 1
    y = select(kernel_fits[0, 0], _correlate(padded(x, zero), w, stride, padding), 0)

  _correlate(x, w, stride, padding) -> y: |
    y[..., f, i, j] = sum(
      x[..., c, i*stride + a - padding, j*stride + b - padding] * w[f, c, a, b] for c, a, b
    ) for i in (len(x, -2) + 2*padding - len(w, 2)) / stride + 1 for j in (len(x, -1) + 2*padding - len(w, 3)) / stride + 1

  # The maximum of each `size` by `size` square of `x`, `[..., H, W]`. The result is `[..., H / size, W / size]`.
  max_pool2d(x, size) -> y: |
    y[..., i, j] = max(x[..., i*size + a, j*size + b] for a in size for b in size) for i in len(x, -2) / size for j in len(x, -1) / size

  # The mean of `-log_softmax(logits)` at each row's label. `logits` is `[..., Classes]`, with the classes last at any rank, and
  # `label` is `[...]` of integers. Rows labelled -100 are left out; any other label that is no class is an error of the run, unless `logits` has a boundary to read there.
  cross_entropy(logits, label) -> loss: |
    top[...] = max(logits[..., k] for k)
    total[...] = sum(exp(logits[..., k] - top[...]) for k)
    counted = i32(label) != -100
    each[...] = select(counted[...], log(total[...]) - (logits[..., label[...]] - top[...]), 0)
    summed = sum(each)
    loss = summed / cast(count(counted), summed)

  # 0 where `random.uniform(seed, stream, n) < p`, and `x / (1 - p)` elsewhere; `n` is the element's row-major position.
  # Change `seed` or `stream` at each step for a new mask.
  dropout(x, p, seed, stream) -> y: |
    y = select(cast(random.uniform(seed, stream, flat_index(x)), x) < cast(p, x), 0, x / (1 - cast(p, x)))

  # 1 - pow(beta, step) would lose four digits in the first steps.
  _unbias(moment, beta, step): moment / -expm1(log(beta) * cast(step, moment))

rules:
  # A rule: one step of Adam on the weights `w`, with the gradient `g`, betas of 0.9 and 0.999, and an epsilon of 1e-8.
  # It also updates the moments `m` and `v`, which have the shape of `w` and start at zero. `step` counts from 1.
  adam(w, g, m, v, step, rate): |
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * g * g
    w -= cast(rate, w) * _unbias(m, 0.9, step) / (sqrt(_unbias(v, 0.999, step)) + 1e-8)
