{{/* Exponentials, logarithms and what follows from them. f32 exp and exp2 are GLSL's own. */}}

{{define "ln2"}}
// In two parts. The first is short, so that its product with an exponent is exact.
const {{.V}}2 k_ln2_{{.N}} = {{if .Wide}}dvec2(0.6931471805592082lf, 7.371002565167799e-13lf){{else}}vec2(0.693145751953125, 1.42860682e-6){{end}};
{{end}}

{{define "expsum"}}
// exp(hi + lo), where lo is small.
{{.T}} k_expsum_{{.N}}(const {{.T}} hi, const {{.T}} lo) {
	const {{.T}} limit = {{if .Wide}}760.0{{else}}110.0{{end}};
	precise {{.T}} n = roundEven(hi * 1.4426950408889634{{.LF}});
	precise {{.T}} r = hi - n * k_ln2_{{.N}}.x + (lo - n * k_ln2_{{.N}}.y);
	{{.Series "exp" "r" 6 12}}
	precise {{.T}} y = k_scale_{{.N}}(1.0 + fma(r * r, p, r), int(n));
	return hi > limit ? {{.Inf}} : hi < -limit ? 0.0 : y;
}
{{end}}

{{define "exp_f64"}}
double k_exp_f64(const double x) { return k_expsum_f64(x, 0.0); }
{{end}}

{{define "exp2_f64"}}
double k_exp2_f64(const double x) {
	precise double n = roundEven(x), r = (x - n) * 0.6931471805599453lf;
	return x > 1100.0 ? {{.Inf}} : x < -1100.0 ? 0.0 : k_scale_f64(k_exp_f64(r), int(n));
}
{{end}}

{{define "expm1"}}
{{.T}} k_expm1_{{.N}}(const {{.T}} x) {
	{{.Series "exp" "x" 8 15}}
	precise {{.T}} y = abs(x) < 0.6 ? fma(x * x, p, x) : k_expsum_{{.N}}(x, 0.0) - 1.0;
	return x == 0.0 ? x : y;
}
{{end}}

{{define "sigmoid_f32"}}
float k_sigmoid_f32(const float x) { return 1.0 / (1.0 + exp(-x)); }
{{end}}

{{define "sigmoid_f64"}}
double k_sigmoid_f64(const double x) { return 1.0 / (1.0 + k_exp_f64(-x)); }
{{end}}

{{define "tanh_f32"}}
float k_tanh_f32(const float x) {
	float z = x * x;
	{{.Series "tanh" "z" 4 0}}
	// The exponent is never positive, so nothing overflows.
	float e = exp2(abs(x) * -2.88539008);
	return k_copysign_f32(mix((1.0 - e) / (1.0 + e), fma(x * z, p, x), z < 0.0625), x);
}
{{end}}

{{define "tanh_f64"}}
double k_tanh_f64(const double x) {
	double e = k_expm1_f64(-2.0 * abs(x));
	return k_copysign_f64(e / (e + 2.0), x);
}
{{end}}

{{define "sinh"}}
{{.T}} k_sinh_{{.N}}(const {{.T}} x) {
	{{.T}} e = k_expm1_{{.N}}(abs(x));
	precise {{.T}} y = abs(x) > 20.0 ? k_cosh_{{.N}}(x) : 0.5 * (e + e / (e + 1.0));
	return k_copysign_{{.N}}(y, x);
}
{{end}}

{{define "cosh"}}
{{.T}} k_cosh_{{.N}}(const {{.T}} x) {
	// exp(x) overflows before cosh(x) does.
	bool large = abs(x) > 20.0;
	{{.T}} e = k_expsum_{{.N}}(large ? 0.5 * abs(x) : abs(x), 0.0);
	precise {{.T}} y = large ? 0.5 * e * e : 0.5 * (e + 1.0 / e);
	return y;
}
{{end}}

{{define "split_f32"}}
// Writes a positive x as (1 + f) * 2^n, with 1 + f between sqrt(1/2) and sqrt(2), and returns f and n.
vec2 k_split_f32(const float x) {
	int bits = floatBitsToInt(x) & 0x7FFFFFFF, n = 0;
	if (bits < 0x800000) {
		bits = floatBitsToInt(float(bits));
		n = -149;
	}
	int shift = (bits - 0x3F3504F3) >> 23;
	precise float f = intBitsToFloat(bits - (shift << 23)) - 1.0;
	return vec2(f, n + shift);
}
{{end}}

{{define "split_f64"}}
// Writes a positive x as (1 + f) * 2^n, with 1 + f between sqrt(1/2) and sqrt(2), and returns f and n.
dvec2 k_split_f64(const double x) {
	uvec2 words = unpackDouble2x32(abs(x));
	int n = 0;
	if (words.y < 0x100000u) {
		words = unpackDouble2x32(double(words.y) * 4294967296.0 + double(words.x));
		n = -1074;
	}
	int shift = (int(words.y) - 0x3FE6A09E) >> 20;
	precise double f = packDouble2x32(uvec2(words.x, int(words.y) - (shift << 20))) - 1.0;
	return dvec2(f, n + shift);
}
{{end}}

{{define "lognear"}}
// log(1 + f) = 2 atanh(s), where s = f / (2 + f) and so 2s = f - sf.
{{.T}} k_lognear_{{.N}}(const {{.T}} f) {
	precise {{.T}} s = f / (2.0 + f), z = s * s;
	{{.Series "atanh" "z" 4 10}}
	precise {{.T}} y = f - s * (f - 2.0 * z * p);
	return y;
}
{{end}}

{{define "logspecial"}}
// y, unless the logarithm of x is not finite.
{{.T}} k_logspecial_{{.N}}(const {{.T}} x, const {{.T}} y) {
	return x == 0.0 ? -{{.Inf}} : x < 0.0 ? {{.NaN}} : x < {{.Inf}} ? y : x;
}
{{end}}

{{define "log"}}
// GLSL's log has only an absolute bound near 1.
{{.T}} k_log_{{.N}}(const {{.T}} x) {
	{{.V}}2 parts = k_split_{{.N}}(x);
	precise {{.T}} y = fma(parts.y, k_ln2_{{.N}}.x, fma(parts.y, k_ln2_{{.N}}.y, k_lognear_{{.N}}(parts.x)));
	return k_logspecial_{{.N}}(x, y);
}
{{end}}

{{define "log2"}}
{{.T}} k_log2_{{.N}}(const {{.T}} x) {
	{{.V}}2 parts = k_split_{{.N}}(x);
	return k_logspecial_{{.N}}(x, fma(k_lognear_{{.N}}(parts.x), 1.4426950408889634{{.LF}}, parts.y));
}
{{end}}

{{define "log1p"}}
{{.T}} k_log1p_{{.N}}(const {{.T}} x) {
	precise {{.T}} u = 1.0 + x, lost = x - (u - 1.0);
	precise {{.T}} y = k_log_{{.N}}(u) + (u > 0.0 && u < 1e30 ? lost / u : 0.0);
	return u == 1.0 ? x : y;
}
{{end}}

{{define "logwide"}}
// The logarithm of a positive, finite x as a sum of two numbers, which has about six bits more than one.
{{.V}}2 k_logwide_{{.N}}({{.T}} x) {
	{{.V}}2 parts = k_split_{{.N}}(x), divisor = k_twosum_{{.N}}(2.0, parts.x);
	precise {{.T}} s = parts.x / divisor.x, z = s * s;
	{{.V}}2 back = k_twoproduct_{{.N}}(s, divisor.x);
	precise {{.T}} lost = (parts.x - back.x - back.y - s * divisor.y) / divisor.x;
	{{.Series "atanh" "z" 5 11}}
	{{.V}}2 sum = k_twosum_{{.N}}(parts.y * k_ln2_{{.N}}.x, 2.0 * s);
	precise {{.T}} rest = sum.y + parts.y * k_ln2_{{.N}}.y + 2.0 * fma(z, fma(s, p, lost), lost);
	return k_twosum_{{.N}}(sum.x, rest);
}
{{end}}

{{define "log10"}}
// The extra bits make the logarithms of powers of ten whole. 1 / ln 10 is in two parts.
{{.T}} k_log10_{{.N}}(const {{.T}} x) {
	const {{.V}}2 factor = {{if .Wide}}dvec2(0.4342944819032518lf, 1.098319650216765e-17lf){{else}}vec2(0.434294492, -1.01030501e-8){{end}};
	{{.V}}2 l = k_logwide_{{.N}}(x), product = k_twoproduct_{{.N}}(l.x, factor.x);
	precise {{.T}} y = product.x + (product.y + l.x * factor.y + l.y * factor.x);
	return k_logspecial_{{.N}}(x, y);
}
{{end}}

{{define "pow"}}
{{.T}} k_pow_{{.N}}(const {{.T}} x, const {{.T}} y) {
	bool whole = y == floor(y);
	if (whole && y >= 0.0 && y <= 8.0) {
		// Products are exact where they can be, and a constant y leaves nothing else.
		int n = int(y);
		precise {{.T}} x2 = x * x, x4 = x2 * x2;
		precise {{.T}} product = ((n & 1) != 0 ? x : 1.0) * ((n & 2) != 0 ? x2 : 1.0) * ((n & 4) != 0 ? x4 : 1.0);
		return n == 8 ? x4 * x4 : product;
	}
	{{.T}} size = abs(x);
	{{.V}}2 l = k_logwide_{{.N}}(size), power = k_twoproduct_{{.N}}(l.x, y);
	{{.T}} r = k_expsum_{{.N}}(power.x, fma(l.y, y, power.y));
	if (size == 0.0 || isinf(size) || isinf(y)) r = (size > 1.0) == (y > 0.0) ? {{.Inf}} : 0.0;
	if (size == 1.0) r = 1.0;
	if (isnan(x) || isnan(y) && x != 1.0 || x < 0.0 && !whole && !isinf(x)) return {{.NaN}};
	return whole && 0.5 * y != floor(0.5 * y) ? k_copysign_{{.N}}(r, x) : r;
}
{{end}}

{{define "erf"}}
{{.T}} k_erf_{{.N}}(const {{.T}} x) {
	{{.T}} z = x * x, size = abs(x);
	if (size < 1.0) {
		{{.Series "erf" "z" 9 17}}
		precise {{.T}} y = x * fma(z, p, 1.1283791670955126{{.LF}});
		return y;
	}
	// The polynomial interpolates erfc(x) * exp(x * x).
	{{.T}} t = (size - 3.0) / (size + 3.0);
	{{.Series "erfcx" "t" 6 15}}
	return k_copysign_{{.N}}(size > {{if .Wide}}6.0{{else}}4.0{{end}} ? 1.0 : 1.0 - p * {{if .Wide}}k_exp_f64{{else}}exp{{end}}(-z), x);
}
{{end}}

{{define "erfc"}}
{{.T}} k_erfc_{{.N}}(const {{.T}} x) {
	{{.T}} size = abs(x);
	if (size < 0.5) return 1.0 - k_erf_{{.N}}(x);
	if (size > {{if .Wide}}27.5{{else}}10.5{{end}}) return x < 0.0 ? 2.0 : 0.0;
	// The polynomial interpolates erfc(x) * exp(x * x) * (1 + 2x). The exponential would magnify the rounding of x * x.
	precise {{.T}} t = (size - 3.0) / (size + 3.0);
	{{.Series "erfc" "t" 10 21}}
	{{.V}}2 square = k_twoproduct_{{.N}}(size, size);
	precise {{.T}} y = p / (1.0 + 2.0 * size) * k_expsum_{{.N}}(-square.x, -square.y);
	return x < 0.0 ? 2.0 - y : y;
}
{{end}}
