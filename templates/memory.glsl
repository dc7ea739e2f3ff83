{{/* GLSL cannot pass memory to a function, so these are made for each array, under the name .Func. .Memory is the element "at", or for "halves" all words. */}}

{{define "update"}}
// Returns the old value. Compares bits, since a NaN equals nothing.
{{.T}} {{.Func}}(const int at, const {{.T}} x) {
	{{.U}} seen = {{.Memory}};
	while (true) {
		{{.U}} old = seen;
		{{.T}} current = {{.FromBits "old"}};
		{{.U}} next = {{.ToBits (.Combine "current" "x")}};
{{- if or (eq .Op "min") (eq .Op "max")}}
		if (next == old) return current;
{{- end}}
		seen = atomicCompSwap({{.Memory}}, old, next);
		if (seen == old) return current;
	}
}
{{end}}

{{define "compensated"}}
// What an addition rounds away waits in the residual, until it is large enough for the element to take it.
void {{.Func}}(const int at, float x) {
	float negligible = abs(x) * {{.Residual.Negligible}};
	while (true) {
		float old = {{.Residual.Add}};
		precise float sum = old + x, lost = x - (sum - old);
		if (!(abs(lost) > negligible)) return;
{{- if .Residual.Locate}}
		int slot = {{.Residual.Locate}}(at);
		if (slot < 0) return;
{{- else}}
		int slot = at;
{{- end}}
		old = {{.Residual.Keep}};
		precise float kept = old + lost, rest = lost - (kept - old);
		if (!(abs(kept) > abs(sum) * 3.8146973e-06)) return;
		precise float owed = uintBitsToFloat(atomicExchange({{.Residual.Words}}[slot], 0u)) + rest;
		x = owed;
	}
}
{{end}}

{{define "spilling"}}
// An element that has grown too large to take x moves to its target, and starts again from zero.
void {{.Func}}(const int at, const float x) {
	uint seen = {{.Memory}}, old;
	precise float sum, lost;
	bool spills;
	do {
		old = seen;
		sum = uintBitsToFloat(old) + x;
		lost = x - (sum - uintBitsToFloat(old));
		spills = abs(lost) > abs(x) * {{.Residual.Negligible}};
		seen = atomicCompSwap({{.Memory}}, old, spills ? 0u : floatBitsToUint(sum));
	} while (seen != old);
	if (spills) {{.Residual.Add}}(at, sum);
}
{{end}}

{{define "claim"}}
// A tag changes only once, so most calls need no atomic.
bool {{.Func}}(const int at, const int tag, const int unclaimed) {
	int seen = {{.Memory}};
	if (seen == unclaimed) seen = atomicCompSwap({{.Memory}}, unclaimed, tag);
	return seen == unclaimed || seen == tag;
}
{{end}}

{{define "locate"}}
// Returns the word of the residual for an element, or -1 where one error may be dropped.
int {{.Func}}(int at) {
	int words = {{.Residual.Words}}.length();
	if (words == {{.Memory}}.length()) return at;
	if (words == 4) return -1;
	// Eight neighbours stay together. The number of slots is odd, so steps of eight reach them all.
	uint slots = uint(words / 2 - 1), key = uint(at) + 1u, slot, low;
	umulExtended((uint(at) >> 3) * 0x9E3779B9u, slots, slot, low);
	for (slot = (slot + (uint(at) & 7u)) % slots; ; slot = (slot + 8u) % slots) {
		uint owner = atomicCompSwap({{.Residual.Words}}[2u * slot], 0u, key);
		if (owner == 0u) return -1;
		if (owner == key) return int(2u * slot + 1u);
	}
}
{{end}}

{{define "store"}}
// Other invocations may be storing to the same word.
void {{.Func}}(const int at, const uint bits) {
	int offset = at * {{.StoredBits}} & 31;
	uint seen = {{.Memory}}, old;
	do {
		old = seen;
		seen = atomicCompSwap({{.Memory}}, old, bitfieldInsert(old, bits, offset, {{.StoredBits}}));
	} while (seen != old);
}
{{end}}

{{define "fill"}}
// The element is this invocation's, but the rest of its word may be another's.
void {{.Func}}(const int at, const uint bits) {
	int offset = at * {{.StoredBits}} & 31;
	atomicAnd({{.Memory}}, bitfieldInsert(~0u, 0u, offset, {{.StoredBits}}));
	atomicOr({{.Memory}}, bitfieldInsert(0u, bits, offset, {{.StoredBits}}));
}
{{end}}

{{define "halves"}}
// The halves change at different times, but nothing reads them before all invocations are done.
void {{.Func}}(const int at, const {{.T}} x) {
	uvec2 words = {{.ToWords "x"}};
{{- if eq .Op "add"}}
	uint low = atomicAdd({{.Memory}}[2 * at], words.x) + words.x;
	atomicAdd({{.Memory}}[2 * at + 1], words.y + uint(low < words.x));
{{- else}}
	atomic{{.Capital}}({{.Memory}}[2 * at], words.x);
	atomic{{.Capital}}({{.Memory}}[2 * at + 1], words.y);
{{- end}}
}
{{end}}

{{define "rank"}}
{{- if .Subgroups}}
// Lanes find those with the same index a bit at a time, and the first of them adds for all.
int {{.Func}}(const int at, const int bits) {
	uvec4 same = subgroupBallot(true);
	[[unroll]] for (int i = 0; i < bits; i++) {
		bool set = (at & 1 << i) != 0;
		uvec4 votes = subgroupBallot(set);
		same &= set ? votes : ~votes;
	}
	bool narrow = SUBGROUP_SIZE <= 32;
	int before = narrow ? bitCount(same.x & gl_SubgroupLtMask.x) : int(subgroupBallotExclusiveBitCount(same)), old = 0;
	if (before == 0) old = atomicAdd({{.Memory}}, narrow ? bitCount(same.x) : int(subgroupBallotBitCount(same)));
	return subgroupShuffle(old, narrow ? uint(findLSB(same.x)) : subgroupBallotFindLSB(same)) + before;
}
{{- else}}
int {{.Func}}(const int at, const int bits) { return {{.Memory}}++; }
{{- end}}
{{end}}
