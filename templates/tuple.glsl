{{/*
What the helpers of group.glsl need for a combiner of several values, which they take as a struct.
*/}}

{{define "tuple"}}
struct {{.T}} { {{range $i, $field := .Fields}}{{$field.T}} v{{$i}}; {{end}}};
{{end}}

{{define "join_tuple"}}
{{.T}} k_join_{{.Op}}_{{.N}}(const {{.T}} x, const {{.T}} y) {
{{- if eq .Op "compose" "online" "narrowonline"}}
	precise {{.T}} joined = {{.Next}};
	return joined;
{{- else}}
	return {{.Next}};
{{- end}}
}
{{end}}

{{define "stage_tuple"}}
shared {{.T}} k_stage_{{.N}}[INVOCATIONS];
{{end}}

{{define "put_tuple"}}
void k_put_{{.N}}(const int at, const {{.T}} x) { k_stage_{{.N}}[at] = x; }
{{end}}

{{define "get_tuple"}}
{{.T}} k_get_{{.N}}(const int at) { return k_stage_{{.N}}[at]; }
{{end}}

{{define "shuffle_tuple"}}
{{.T}} k_shuffle_{{.N}}(const {{.T}} x, const int lane) {
	return {{.T}}({{range $i, $field := .Fields}}{{if $i}}, {{end}}k_shuffle_{{$field.N}}(x.v{{$i}}, lane){{end}});
}
{{end}}
