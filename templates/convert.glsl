{{/* Conversions between types, and between values and the 32-bit words that hold them. */}}

{{define "saturate"}}
{{.To.T}} k_saturate_{{.To.N}}_{{.N}}({{.T}} x) {
	{{.To.T}} n = {{.To.T}}(max(x, {{.Literal .To.Floor}}));
	n = x >= {{.Literal .To.Ceiling}} ? {{.To.Greatest}} : n;
	return isnan(x) ? {{.To.T}}(0) : n;
}
{{end}}

{{define "nearest"}}
// This rounds and saturates. Adding 1.5 * 2^23 leaves the integer in the lowest bits, at four times the rate of a conversion.
int k_nearest_{{.To.N}}_f32(const float x) {
	{{- if .To.Signed}}
	float raised = isnan(x) ? 0.0 : max(x, {{.Literal .To.Floor}});
	{{- else}}
	float raised = x > 0.0 ? x : 0.0;
	{{- end}}
	precise float shifted = min(raised, float({{.To.Greatest}})) + 12582912.0;
	return floatBitsToInt(shifted) - 0x4B400000;
}
{{end}}

{{define "extend_i32"}}
// Lavapipe finds int64_t(2) >= 3l true where it sees the conversion.
int64_t k_extend_i32(const int x) { return packInt2x32(ivec2(x, x >> 31)); }
{{end}}

{{define "extend_u32"}}
uint64_t k_extend_u32(const uint x) { return uint64_t(x); }
{{end}}

{{define "pack_f16"}}
// packHalf2x16 may round either way; this rounds to nearest even.
uint k_pack_f16(const float x) {
	uint bits = floatBitsToUint(x), size = bits & 0x7FFFFFFFu;
	uint normal = min((size - 0x38000000u + 0xFFFu + (size >> 13 & 1u)) >> 13, 0x7C00u);
	uint subnormal = uint(roundEven(abs(x) * 16777216.0));
	uint h = size < 0x38800000u ? subnormal : normal;
	return (size > 0x7F800000u ? 0x7E00u : h) | (bits >> 16 & 0x8000u);
}
{{end}}

{{define "pack_bf16"}}
uint k_pack_bf16(const float x) {
	uint bits = floatBitsToUint(x);
	uint rounded = bits + 0x7FFFu + (bits >> 16 & 1u), quiet = bits | 0x400000u;
	return ((bits & 0x7FFFFFFFu) > 0x7F800000u ? quiet : rounded) >> 16;
}
{{end}}

{{define "odd_f64"}}
// Rounds to odd, so that rounding again to 16 bits is the same as rounding once.
float k_odd_f64(const double x) {
	precise float near = float(x);
	precise double back = double(near);
	uint toward_zero = floatBitsToUint(near) - uint(abs(back) > abs(x));
	return back == x ? near : uintBitsToFloat(toward_zero | 1u);
}
{{end}}

{{define "odd_integer"}}
// Rounds to odd, so that rounding again to 16 bits is the same as rounding once.
float k_odd_{{.N}}(const {{.T}} x) {
	{{.U}} size = {{if .Signed}}{{.U}}(abs(x)){{else}}x{{end}};
	int extra = max({{.Bits}} - 24 - int(k_clz_u{{.Bits}}(size)), 0);
	{{.U}} kept = size >> extra;
	float y = float((kept | {{.U}}(kept << extra != size)) << extra);
	return {{if .Signed}}x < 0 ? -y : y{{else}}y{{end}};
}
{{end}}

{{define "words"}}
{{if .Wide}}uvec2{{else}}uint{{end}} k_words_{{.N}}({{.T}} x) { return {{.ToWords "x"}}; }
{{end}}
