{{/* GLSL cannot pass memory to a function, so these are made for each array, under the name .Func. */}}

{{define "update"}}
// Compares bits, since a NaN equals nothing.
void {{.Func}}(int at, {{.T}} x) {
    {{.U}} seen = {{.Element}};
    while (true) {
        {{.U}} old = seen;
        {{.T}} current = {{.FromBits "old"}};
        {{.U}} next = {{.ToBits (.Combine "current" "x")}};
{{- if or (eq .Op "min") (eq .Op "max")}}
        if (next == old) break;
{{- end}}
        seen = atomicCompSwap({{.Element}}, old, next);
        if (seen == old) break;
    }
}
{{end}}

{{define "store"}}
// Other invocations may be storing to the same word.
void {{.Func}}(int at, uint bits) {
    int offset = at * {{.StoredBits}} & 31;
    uint seen = {{.Element}}, old;
    do {
        old = seen;
        seen = atomicCompSwap({{.Element}}, old, bitfieldInsert(old, bits, offset, {{.StoredBits}}));
    } while (seen != old);
}
{{end}}
