{{/* Factors for matrix units, two to a word. */}}

{{define "pair_f16"}}
// The mode has the conversion round to nearest even, which it then does in one instruction.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 16);
uint k_pair_f16(const float x, const float y) { return packFloat2x16(f16vec2(x, y)); }
{{end}}

{{define "pair_bf16"}}
uint k_pair_bf16(const float x, const float y) { return k_pack_bf16(x) | k_pack_bf16(y) << 16; }
{{end}}
