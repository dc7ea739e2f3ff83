{{define "place"}}
// The row or the column of an invocation's element in a fragment. It travels in the bits of a float that no driver would flush.
float markElement(const in uint row, const in uint col, const in float x, const in bool down) { return uintBitsToFloat(0x40000000u + (down ? row : col)); }
int k_place(const int element, const bool down) {
	Sums marks;
	coopMatPerElementNV(marks, Sums(0), markElement, down);
	return floatBitsToInt(marks[element]) - 0x40000000;
}
{{end}}

{{define "join"}}
float k_join_{{.Op}}_f32(const in float a, const in float b) { return {{if eq .Op "max"}}max(a, b){{else}}a + b{{end}}; }
{{end}}
