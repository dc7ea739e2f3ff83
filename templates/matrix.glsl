{{/* Factors for matrix units, packed in words. */}}

{{define "pair_f16"}}
// The mode has the conversion round to nearest even, which it then does in one instruction.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);
uint k_pair_f16(const float x, const float y) { return packFloat2x16(f16vec2(x, y)); }
{{end}}

{{define "pair_bf16"}}
uint k_pair_bf16(const float x, const float y) { return k_pack_bf16(x) | k_pack_bf16(y) << 16; }
{{end}}

{{define "meet"}}
// A barrier for shared memory of which each run of crew invocations has its own part.
void k_meet(const int crew) {
	if (crew > SUBGROUP_SIZE) barrier();
	else controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}
{{end}}

{{define "funnel"}}
// Returns the 16 bytes that start some way into 32. It blends by masks, which no driver takes for a branch.
uvec4 k_funnel_{{.N}}(const uvec4 low, const uvec4 high, const int bytes) {
	uint two = uint(bitfieldExtract(bytes, 3, 1)), one = uint(bitfieldExtract(bytes, 2, 1));
	uvec4 first = low ^ (low ^ uvec4(low.zw, high.xy)) & two;
	uvec2 rest = high.xy ^ (high.xy ^ high.zw) & two;
	uvec4 words = first ^ (first ^ uvec4(first.yzw, rest.x)) & one;
	uvec4 next = uvec4(words.yzw, rest.x ^ (rest.x ^ rest.y) & one);
{{- if eq .StoredBits 16}}
	return words ^ (words ^ (words >> 16 | next << 16)) & uint(bitfieldExtract(bytes, 1, 1));
{{- else}}
	int shift = 8 * (bytes & 3);
	return words >> shift | next << 8 << 24 - shift;
{{- end}}
}
{{end}}
