{{/* GLSL cannot pass memory to a function, so these are made for each array, under the name .Func. .Memory is the element "at", or for "halves" all words. */}}

{{define "update"}}
// Compares bits, since a NaN equals nothing.
void {{.Func}}(int at, {{.T}} x) {
    {{.U}} seen = {{.Memory}};
    while (true) {
        {{.U}} old = seen;
        {{.T}} current = {{.FromBits "old"}};
        {{.U}} next = {{.ToBits (.Combine "current" "x")}};
{{- if or (eq .Op "min") (eq .Op "max")}}
        if (next == old) break;
{{- end}}
        seen = atomicCompSwap({{.Memory}}, old, next);
        if (seen == old) break;
    }
}
{{end}}

{{define "store"}}
// Other invocations may be storing to the same word.
void {{.Func}}(int at, uint bits) {
    int offset = at * {{.StoredBits}} & 31;
    uint seen = {{.Memory}}, old;
    do {
        old = seen;
        seen = atomicCompSwap({{.Memory}}, old, bitfieldInsert(old, bits, offset, {{.StoredBits}}));
    } while (seen != old);
}
{{end}}

{{define "halves"}}
// The halves change at different times, but nothing reads them before all invocations are done.
void {{.Func}}(int at, {{.T}} x) {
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
