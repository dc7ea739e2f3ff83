{{/* Integer operations that GLSL lacks, or leaves undefined for some operands. */}}

{{/* NVIDIA's driver 580 may divide in floats where both operands come from narrow values, even from negative ones,
which as unsigned are huge. It does not take half of a for narrow. */}}
{{define "div_unsigned"}}
{{.T}} k_div_{{.N}}(const {{.T}} a, const {{.T}} b) {
	{{.T}} q = (a >> 1) / max(b, {{.T}}(1)) << 1;
	q += {{.T}}(a - q * b >= b);
	return b == 0 ? {{.T}}(0) : q;
}
{{end}}

{{define "div_signed"}}
{{.T}} k_div_{{.N}}(const {{.T}} a, const {{.T}} b) {
	// The least integer over -1 overflows.
	bool special = b == 0 || b == -1;
	{{.T}} q = a / (special ? {{.T}}(1) : b);
	return special ? a * b : q;
}
{{end}}

{{define "rem_integer"}}
{{.T}} k_rem_{{.N}}(const {{.T}} a, const {{.T}} b) {
	{{.T}} r = a - k_div_{{.N}}(a, b) * b;
	return b == 0 ? {{.T}}(0) : r;
}
{{end}}

{{define "mod_signed"}}
{{.T}} k_mod_{{.N}}(const {{.T}} a, const {{.T}} b) {
	{{.T}} r = k_rem_{{.N}}(a, b);
	return r != 0 && (r ^ b) < 0 ? r + b : r;
}
{{end}}

{{define "shl"}}
{{.T}} k_shl_{{.N}}(const {{.T}} a, const uint n) { return n < {{.Bits}}u ? a << n : {{.T}}(0); }
{{end}}

{{define "shr_unsigned"}}
{{.T}} k_shr_{{.N}}(const {{.T}} a, const uint n) { return n < {{.Bits}}u ? a >> n : {{.T}}(0); }
{{end}}

{{define "shr_signed"}}
{{.T}} k_shr_{{.N}}(const {{.T}} a, const uint n) { return a >> min(n, {{.Bits}}u - 1u); }
{{end}}

{{define "rotl"}}
{{.T}} k_rotl_{{.N}}(const {{.T}} a, const uint n) {
	const uint mask = {{.Bits}}u - 1u;
	return {{.T}}({{.U}}(a) << (n & mask) | {{.U}}(a) >> (-n & mask));
}
{{end}}

{{define "popcount"}}
{{.T}} k_popcount_{{.N}}(const {{.T}} a) {
{{- if .Wide}}
	ivec2 n = bitCount(k_words_{{.N}}(a));
	return {{.T}}(n.x + n.y);
{{- else}}
	return {{.T}}(bitCount(a));
{{- end}}
}
{{end}}

{{define "clz"}}
{{.T}} k_clz_{{.N}}(const {{.T}} a) {
{{- if .Wide}}
	ivec2 top = findMSB(k_words_{{.N}}(a));
	return {{.T}}(top.y >= 0 ? 31 - top.y : 63 - top.x);
{{- else}}
	return {{.T}}(31 - findMSB(uint(a)));
{{- end}}
}
{{end}}

{{define "ctz"}}
{{.T}} k_ctz_{{.N}}(const {{.T}} a) { return k_popcount_{{.N}}(~a & (a - 1)); }
{{end}}

{{define "mulhi_u32"}}
uint k_mulhi_u32(uint a, uint b) {
	uint hi, lo;
	umulExtended(a, b, hi, lo);
	return hi;
}
{{end}}

{{define "mulhi_u64"}}
uint64_t k_mulhi_u64(const uint64_t a, const uint64_t b) {
	const uint64_t low = 0xFFFFFFFFul;
	uint64_t first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
	uint64_t second = (a & low) * (b >> 32) + (first & low);
	return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}
{{end}}

{{define "mulhi_signed"}}
{{.T}} k_mulhi_{{.N}}(const {{.T}} a, const {{.T}} b) {
	const int top = {{.Bits}} - 1;
	return {{.T}}(k_mulhi_u{{.Bits}}({{.U}}(a), {{.U}}(b))) - (a >> top & b) - (b >> top & a);
}
{{end}}
