{{/*
Operations across a subgroup or a workgroup. Their sizes are specialization constants, so the driver
unrolls every loop here and drops the stages that a size does not need.
*/}}

{{define "stage"}}
shared uint k_stage[INVOCATIONS];
{{end}}

{{define "stagehigh"}}
shared uint k_stagehigh[INVOCATIONS];
{{end}}

{{define "put"}}
void k_put_{{.N}}(const int at, const {{.T}} x) {
{{- if .Wide}}
	uvec2 words = k_words_{{.N}}(x);
	k_stage[at] = words.x;
	k_stagehigh[at] = words.y;
{{- else}}
	k_stage[at] = {{.ToWords "x"}};
{{- end}}
}
{{end}}

{{define "get"}}
{{.T}} k_get_{{.N}}(const int at) { return {{if .Wide}}{{.FromWords "uvec2(k_stage[at], k_stagehigh[at])"}}{{else}}{{.FromWords "k_stage[at]"}}{{end}}; }
{{end}}

{{define "invocation"}}
// Vulkan does not promise that subgroups follow the order of gl_LocalInvocationIndex.
int k_invocation() {
	if (INVOCATIONS % SUBGROUP_SIZE != 0) return int(gl_LocalInvocationIndex);
	return int(gl_SubgroupID) * SUBGROUP_SIZE + int(gl_SubgroupInvocationID);
}
{{end}}

{{define "shuffle"}}
// Moves words, since 64-bit integers would need another feature.
{{.T}} k_shuffle_{{.N}}(const {{.T}} x, const int lane) { return {{.FromWords (printf "subgroupShuffle(%s, lane)" (.ToWords "x"))}}; }
{{end}}

{{/* It never calls subgroupAdd, subgroupMax and their like. Where a shader has several on integers, NVIDIA's
driver 580 may make them one subroutine that tests a stale predicate, and then gives all ones. */}}
{{define "butterfly"}}
// Combines the lanes of a subgroup whose numbers differ only in the bits from lo up to hi.
{{.T}} k_butterfly_{{.Op}}_{{.N}}({{.T}} x, const int lo, const int hi) {
	[[unroll]] for (int i = 0; i < 7; i++) {
		int bit = 1 << i;
		if (bit < lo || bit >= min(hi, SUBGROUP_SIZE)) continue;
		{{.T}} other = {{.Exchange "x" "bit"}};
		x = {{.Combine "x" "other"}};
	}
	return x;
}
{{end}}

{{define "reduce"}}
{{.T}} k_reduce_{{.Op}}_{{.N}}({{.T}} x, const int lanes, const int stride) {
{{- if .Subgroups}}
	int span = lanes * stride;
	x = k_butterfly_{{.Op}}_{{.N}}(x, stride, span);
	if (lanes == 1 || span <= SUBGROUP_SIZE) return x;

	// A team has a partial result in each of several subgroups, and the members in one subgroup share the work of reading them.
	int me = k_invocation(), apart = max(stride, SUBGROUP_SIZE), partials = span / apart;
	int readers = min(apart / stride, partials);
	k_put_{{.N}}(me, x);
	barrier();
	int at = (me & ~(span - apart)) + (me >> findMSB(stride) & readers - 1) * apart;
	x = k_get_{{.N}}(at);
	[[unroll]] for (int i = 1; i < partials / readers; i++) {
		{{.T}} other = k_get_{{.N}}(at + i * readers * apart);
		x = {{.Combine "x" "other"}};
	}
	barrier();
	return k_butterfly_{{.Op}}_{{.N}}(x, stride, stride * readers);
{{- else}}
	int me = int(gl_LocalInvocationIndex);
	[[unroll]] for (int i = 0; i < findMSB(lanes); i++) {
		k_put_{{.N}}(me, x);
		barrier();
		{{.T}} other = k_get_{{.N}}(me ^ stride << i);
		x = {{.Combine "x" "other"}};
		barrier();
	}
	return x;
{{- end}}
}
{{end}}

{{define "scan"}}
{{.T}} k_scan_{{.Op}}_{{.N}}({{.T}} x, const {{.T}} identity, out {{.T}} total) {
{{- if .Subgroups}}
	int me = k_invocation(), width = min(SUBGROUP_SIZE, INVOCATIONS), lane = me & width - 1;
	[[unroll]] for (int i = 0; i < findMSB(width); i++) {
		{{.T}} other = k_shuffle_{{.N}}(x, max(lane - (1 << i), 0));
		if (lane >= 1 << i) x = {{.Combine "other" "x"}};
	}
	{{.T}} near = k_shuffle_{{.N}}(x, max(lane - 1, 0)), far = identity;
	if (lane == 0) near = identity;

	int subgroup = me >> findMSB(width);
	if (lane == width - 1) k_put_{{.N}}(subgroup, x);
	barrier();
	total = identity;
	[[unroll]] for (int i = 0; i < INVOCATIONS / width; i++) {
		if (i == subgroup) far = total;
		{{.T}} other = k_get_{{.N}}(i);
		total = {{.Combine "total" "other"}};
	}
	barrier();
	return {{.Combine "far" "near"}};
{{- else}}
	int me = int(gl_LocalInvocationIndex);
	k_put_{{.N}}(me, x);
	barrier();
	[[unroll]] for (int i = 0; i < findMSB(INVOCATIONS); i++) {
		{{.T}} other = k_get_{{.N}}(max(me - (1 << i), 0));
		barrier();
		if (me >= 1 << i) x = {{.Combine "other" "x"}};
		k_put_{{.N}}(me, x);
		barrier();
	}
	{{.T}} before = k_get_{{.N}}(max(me - 1, 0));
	total = k_get_{{.N}}(INVOCATIONS - 1);
	barrier();
	if (me == 0) before = identity;
	return before;
{{- end}}
}
{{end}}
