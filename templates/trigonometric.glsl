{{/* GLSL specifies sin and cos only up to pi, and allows their inverses an error of 4096 ULP. */}}

{{define "turns"}}
{{- $words := 3}}{{if .Wide}}{{$words = 6}}{{end -}}
// Payne and Hanek's reduction: multiplies the significand of x by just those bits of 1 / 2pi that reach the fraction of a turn.
{{.T}} k_turns_{{.N}}(const {{.T}} x, out int quadrant) {
	const int n = {{$words}};
	const uint table[] = uint[](
		0u, 0u, 0x28BE60DBu, 0x9391054Au, 0x7F09D5F4u, 0x7D4D3770u, 0x36D8A566u, 0x4F10E410u, 0x7F9458EAu
{{- if .Wide}},
		0xF7AEF158u, 0x6DC91B8Eu, 0x909374B8u, 0x01924BBAu, 0x82746487u, 0x3F877AC7u, 0x2C4A69CFu, 0xBA208D7Du,
		0x4BAED121u, 0x3A671C09u, 0xAD17DF90u, 0x4E64758Eu, 0x60D4CE7Du, 0x272117E2u, 0xEF7E4A0Eu, 0xC7FE25FFu,
		0xF7816603u, 0xFBCBC462u, 0xD6829B47u, 0xDB4D9FB3u, 0xC9F2C26Du, 0xD3D18FD9u, 0xA797FA8Bu, 0x5D49EEB1u,
		0xFAF97C5Eu, 0xCF41CE7Du, 0xE294A4BAu, 0x9AFED7ECu, 0x47E35742u, 0x1580CC11u);
	uvec2 bits = unpackDouble2x32(x);
	uint m[2] = uint[](bits.x, bits.y & 0xFFFFFu | 0x100000u);
	int first = max(int(bits.y >> 20 & 0x7FFu) - 1075 + 64, 0);
{{- else}});
	uint bits = floatBitsToUint(x);
	uint m[1] = uint[](bits & 0x7FFFFFu | 0x800000u);
	int first = max(int(bits >> 23 & 0xFFu) - 150 + 64, 0);
{{- end}}
	// Both have their lowest word first.
	uint window[n], product[n];
	[[unroll]] for (int i = 0; i < n; i++) {
		int at = (first >> 5) + n - 1 - i;
		window[i] = table[at] << (first & 31) | table[at + 1] >> 1 >> (~first & 31);
		product[i] = 0u;
	}
	[[unroll]] for (int j = 0; j < m.length(); j++) {
		uint carry = 0u;
		[[unroll]] for (int i = 0; i < n; i++) {
			if (i < j) continue;
			uint hi, lo, one, other;
			umulExtended(m[j], window[max(i - j, 0)], hi, lo);
			product[i] = uaddCarry(uaddCarry(product[i], lo, one), carry, other);
			carry = hi + one + other;
		}
	}
	quadrant = int((product[n - 1] + 0x20000000u) >> 30);
	product[n - 1] -= uint(quadrant) << 30;
	uint negative = uint(int(product[n - 1]) >> 31);
	precise {{.T}} r = 0.0;
	[[unroll]] for (int i = 0; i < n; i++) r = (r + {{.T}}(product[i] ^ negative)) * 2.3283064365386963e-10{{.LF}};
	return r * (negative != 0u ? -6.283185307179586{{.LF}} : 6.283185307179586{{.LF}});
}
{{end}}

{{define "sincos"}}
{{.V}}2 k_sincos_{{.N}}({{.T}} x) {
	// The first three parts of pi / 2 are short, so that their products with n are exact.
{{- if .Wide}}
	const dvec4 quarter = dvec4(1.5707963267341256lf, 6.077100506303966e-11lf, 2.0222662487111665e-21lf, 8.4784276603689e-32lf);
{{- else}}
	const vec4 quarter = vec4(1.5703125, 4.837512969970703e-4, 7.549533620476723e-8, 2.563344151594519e-12);
{{- end}}
	precise {{.T}} size = abs(x), n = roundEven(size * 0.6366197723675814{{.LF}});
	precise {{.T}} r = size - n * quarter.x - n * quarter.y - n * quarter.z - n * quarter.w;
	int quadrant = int(n);
	if (size > {{if .Wide}}1e6{{else}}8192.0{{end}}) r = isinf(x) ? {{.NaN}} : k_turns_{{.N}}(size, quadrant);
	{{.T}} z = r * r;
	{{.V}}2 y;
	{
		{{.Series "sin" "z" 4 8}}
		y.x = fma(r * z, p, r);
	}
	{
		{{.Series "cos" "z" 5 8}}
		y.y = fma(z, p, 1.0);
	}
	if ((quadrant & 1) != 0) y = {{.V}}2(y.y, -y.x);
	if ((quadrant & 2) != 0) y = -y;
	return {{.V}}2(x == 0.0 ? x : x < 0.0 ? -y.x : y.x, y.y);
}
{{end}}

{{define "sin"}}
{{.T}} k_sin_{{.N}}(const {{.T}} x) { return k_sincos_{{.N}}(x).x; }
{{end}}

{{define "cos"}}
{{.T}} k_cos_{{.N}}(const {{.T}} x) { return k_sincos_{{.N}}(x).y; }
{{end}}

{{define "tan"}}
{{.T}} k_tan_{{.N}}(const {{.T}} x) {
	{{.V}}2 y = k_sincos_{{.N}}(x);
	return y.x / y.y;
}
{{end}}

{{define "atan"}}
{{.T}} k_atan_{{.N}}(const {{.T}} x) {
	// Turning by a multiple of pi / 4 brings the angle within pi / 8.
	{{.T}} size = abs(x);
	precise {{.V}}3 turn = size > 2.41421356 ? {{.V}}3(2.0, -1.0, size)
		: size > 0.41421356 ? {{.V}}3(1.0, size - 1.0, size + 1.0) : {{.V}}3(0.0, size, 1.0);
	precise {{.T}} t = turn.y / turn.z, z = -t * t;
	{{.Series "atanh" "z" 8 20}}
	precise {{.T}} y = fma(turn.x, 0.7853981633974483{{.LF}}, fma(t * z, p, t));
	return k_copysign_{{.N}}(y, x);
}
{{end}}

{{define "atan2"}}
{{.T}} k_atan2_{{.N}}(const {{.T}} y, const {{.T}} x) {
	precise {{.T}} slope = {{if .Wide}}abs(y) / abs(x){{else}}k_div_f32(abs(y), abs(x)){{end}};
	if (y == 0.0 && x == 0.0) slope = 0.0;
	if (isinf(y) && isinf(x)) slope = 1.0;
	{{.T}} angle = k_atan_{{.N}}(slope);
	bool left = int(k_words_{{.N}}(x){{if .Wide}}.y{{end}}) < 0;
	return k_copysign_{{.N}}(left ? 3.141592653589793{{.LF}} - angle : angle, y);
}
{{end}}

{{define "asin"}}
{{.T}} k_asin_{{.N}}(const {{.T}} x) {
	precise {{.T}} slope = x / sqrt((1.0 - x) * (1.0 + x));
	return abs(x) > 1.0 ? {{.NaN}} : k_atan_{{.N}}(slope);
}
{{end}}

{{define "acos"}}
{{.T}} k_acos_{{.N}}(const {{.T}} x) {
	precise {{.T}} slope = sqrt((1.0 - x) / (1.0 + x));
	return abs(x) > 1.0 ? {{.NaN}} : 2.0 * k_atan_{{.N}}(slope);
}
{{end}}
