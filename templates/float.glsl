{{/* Float arithmetic with IEEE 754's special values, which GLSL's own functions need not keep. */}}

{{define "zero"}}
// Drivers fold NaN * 0 and x / inf even where they are precise, so this is a zero that they cannot see.
{{.T}} k_zero_{{.N}}() { return {{.T}}(uintBitsToFloat(uint(args.groups) & 0x80000000u)); }
{{end}}

{{/* Where it knows that a is a number, NVIDIA's driver turns the inner choice into a minimum that drops b's NaN. */}}
{{define "min_float"}}
{{.T}} k_min_{{.N}}(const {{.T}} a, const {{.T}} b) { return mix(mix(b, a, a < b || isnan(a)), b, isnan(b)); }
{{end}}

{{define "max_float"}}
{{.T}} k_max_{{.N}}(const {{.T}} a, const {{.T}} b) { return mix(mix(b, a, a > b || isnan(a)), b, isnan(b)); }
{{end}}

{{define "sign_float"}}
{{.T}} k_sign_{{.N}}(const {{.T}} x) { return x > 0.0 ? 1.0 : x < 0.0 ? -1.0 : x; }
{{end}}

{{define "copysign_f32"}}
float k_copysign_f32(const float size, const float x) {
	return uintBitsToFloat(floatBitsToUint(size) & 0x7FFFFFFFu | floatBitsToUint(x) & 0x80000000u);
}
{{end}}

{{define "copysign_f64"}}
double k_copysign_f64(const double size, const double x) {
	const uvec2 top = uvec2(0u, 0x80000000u);
	return packDouble2x32(unpackDouble2x32(size) & ~top | unpackDouble2x32(x) & top);
}
{{end}}

{{/* On a processor without AVX-512, lavapipe's own trunc and roundEven of a double are wrong past 2^24, at ties and at -0. */}}
{{define "trunc_f64"}}
double k_trunc_f64(const double x) { return k_copysign_f64(floor(abs(x)), x); }
{{end}}

{{define "round_f64"}}
// From 2^52 on, every double is whole.
double k_round_f64(const double x) {
	const double whole = 4503599627370496.0lf;
	precise double size = abs(x) + whole - whole;
	return abs(x) < whole ? k_copysign_f64(size, x) : x;
}
{{end}}

{{define "madd_float"}}
// Lavapipe splits an fma and then takes out common factors, which turns inf * 0 + inf * 1 into inf.
{{.T}} k_madd_{{.N}}(const {{.T}} a, const {{.T}} b, const {{.T}} c) {
	precise {{.T}} sum = CAPS_LOOPS != 0 ? a * b + c : fma(a, b, c);
	return sum;
}
{{end}}

{{define "div_f32"}}
// GPUs multiply by an approximate reciprocal, so that floor(6.0 / 3.0) could be 1. One step of Newton's method
// makes exact quotients exact. Lavapipe, which is what caps loops, divides exactly and has no true fma.
float k_div_f32(const float a, const float b) {
	if (CAPS_LOOPS != 0) return a / b;
	// The reciprocal of a huge divisor would be flushed to zero.
	precise float scale = abs(b) > 1e37 ? 0.25 : 1.0, top = a * scale, bottom = b * scale;
	precise float q = top / bottom;
	precise float better = fma(fma(-q, bottom, top), 1.0 / bottom, q), change = better - q;
	return abs(change) < abs(q) ? better : q;
}
{{end}}

{{define "div_f64"}}
// RADV multiplies by a reciprocal, so that 49.0 / 49.0 is not 1. A quotient that is already the nearest skips the correction.
double k_div_f64(const double a, const double b) {
	precise double q = a / b;
	if (CAPS_LOOPS != 0) return q;
	double power = packDouble2x32(unpackDouble2x32(q) & uvec2(0u, 0x7FF00000u));
	precise double rest = fma(-q, b, a), half_step = power * 1.1102230246251565e-16lf * abs(b);
	if (!(abs(rest) > half_step) && abs(b) < 1e307lf) return q;
	// The reciprocal of a huge divisor would be flushed to zero.
	precise double scale = abs(b) >= 1e307lf ? 0.25 : 1.0, top = a * scale, bottom = b * scale;
	precise double near = top / bottom;
	precise double better = fma(fma(-near, bottom, top), 1.0 / bottom, near), change = better - near;
	return abs(change) < abs(near) ? better : near;
}
{{end}}

{{define "sqrt_f32"}}
// Makes the roots of squares exact, in the way of division.
float k_sqrt_f32(const float x) {
	if (CAPS_LOOPS != 0) return sqrt(x);
	precise float r = sqrt(x);
	precise float better = fma(fma(-r, r, x), 0.5 * inversesqrt(x), r), change = better - r;
	return abs(change) < r ? better : r;
}
{{end}}

{{define "rsqrt_f64"}}
double k_rsqrt_f64(const double x) {
	precise double r = 1.0 / sqrt(x);
	return r;
}
{{end}}

{{define "hypot"}}
// Scaling by a power of two is exact, and keeps the squares in range.
{{.T}} k_hypot_{{.N}}(const {{.T}} a, const {{.T}} b) {
	const {{.T}} up = {{if .Wide}}{{.Literal 0x1p700}}{{else}}{{.Literal 0x1p80}}{{end}}, down = 1.0 / up, large = {{if .Wide}}1e120lf{{else}}1e12{{end}};
	{{.T}} size = max(abs(a), abs(b));
	{{.V}}2 scale = size > large ? {{.V}}2(down, up) : size < 1.0 / large ? {{.V}}2(up, down) : {{.V}}2(1.0);
	precise {{.T}} x = a * scale.x, y = b * scale.x, squares = x * x + y * y;
	precise {{.T}} r = {{if .Wide}}sqrt{{else}}k_sqrt_f32{{end}}(squares) * scale.y;
	return isinf(a) || isinf(b) ? {{.Inf}} : r;
}
{{end}}

{{define "twosum"}}
// The rounded sum and its error.
{{.V}}2 k_twosum_{{.N}}({{.T}} a, {{.T}} b) {
	precise {{.T}} sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
	return {{.V}}2(sum, lost);
}
{{end}}

{{define "twoproduct"}}
// The rounded product and its error, by Dekker's method, since fma need not be fused.
{{.V}}2 k_twoproduct_{{.N}}({{.T}} a, {{.T}} b) {
	precise {{.V}}2 both = {{.V}}2(a, b), scaled = both * {{if .Wide}}134217729.0lf{{else}}4097.0{{end}};
	precise {{.V}}2 hi = scaled - (scaled - both), lo = both - hi;
	precise {{.T}} product = a * b, lost = hi.x * hi.y - product + hi.x * lo.y + lo.x * hi.y + lo.x * lo.y;
	return {{.V}}2(product, lost);
}
{{end}}

{{define "fma_float"}}
// Lavapipe's fma rounds twice.
{{.T}} k_fma_{{.N}}(const {{.T}} a, const {{.T}} b, const {{.T}} c) {
	precise {{.T}} r = fma(a, b, c);
	if (CAPS_LOOPS == 0) return r;
	{{.V}}2 product = k_twoproduct_{{.N}}(a, b), sum = k_twosum_{{.N}}(product.x, c);
	precise {{.T}} lost = sum.y + product.y, better = sum.x + lost;
	return lost != 0.0 && abs(lost) < {{.Inf}} ? better : r;
}
{{end}}

{{define "scale"}}
// x * 2^n, in two steps because 2^n may be out of range.
{{.T}} k_scale_{{.N}}(const {{.T}} x, const int n) {
	ivec2 halves = ivec2(n >> 1, n - (n >> 1));
{{- if .Wide}}
	uvec2 top = uvec2(halves + 1023) << 20;
	precise double y = x * packDouble2x32(uvec2(0u, top.x)) * packDouble2x32(uvec2(0u, top.y));
{{- else}}
	vec2 factor = intBitsToFloat((halves + 127) << 23);
	precise float y = x * factor.x * factor.y;
{{- end}}
	return y;
}
{{end}}

{{define "rem_float"}}
// The exact remainder of truncated division, by long division of the significands.
{{.T}} k_rem_{{.N}}(const {{.T}} a, const {{.T}} b) {
	if (isnan(a) || isinf(a) || isnan(b) || b == 0.0) return {{.NaN}};
	if (abs(a) < abs(b)) return a;
	const int fraction = {{if .Wide}}52{{else}}23{{end}}, bias = {{if .Wide}}1023{{else}}127{{end}};
	{{.U}} r = {{.ToBits "abs(a)"}}, d = {{.ToBits "abs(b)"}};
	int from = max(int(r >> fraction), 1), to = max(int(d >> fraction), 1);
	r -= {{.U}}(from - 1) << fraction;
	d = max(d - ({{.U}}(to - 1) << fraction), {{.U}}(1));
	if (d == {{.U}}(1) << fraction) {
		// A power of two only masks the bits.
		r = (r << min(from - to, fraction)) & (d - {{.U}}(1));
	} else do {
		int n = clamp(from - to, 0, {{.Bits}} - 1 - fraction);
		r = (r << n) % d;
		from -= n;
	} while (from > to);
	return k_copysign_{{.N}}(k_scale_{{.N}}({{.T}}(r), to - bias - fraction), a);
}
{{end}}

{{define "mod_float"}}
{{.T}} k_mod_{{.N}}(const {{.T}} a, const {{.T}} b) {
	{{.T}} r = k_rem_{{.N}}(a, b);
	if (r == 0.0) return k_copysign_{{.N}}(r, b);
	precise {{.T}} floored = (r < 0.0) != (b < 0.0) ? r + b : r;
	return floored;
}
{{end}}
