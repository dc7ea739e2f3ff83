package syntax

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kiln/kiln/gen/internal/front/diag"
)

// Set replaces the value of a dim, a const or a named type with a text in YAML, which it adds to files.
// It returns where the name is declared.
func (f *File) Set(files *token.FileSet, name, text string) (token.Pos, error) {
	var known []string
	var declared Name
	var replace func(*reader, *yaml.Node)
	offer := func(n Name, read func(*reader, *yaml.Node)) {
		if known = append(known, n.Text); n.Text == name && replace == nil {
			declared, replace = n, read
		}
	}
	for i, d := range f.Dims {
		offer(d.Name, func(r *reader, n *yaml.Node) { f.Dims[i] = r.dim(d.Name, n) })
	}
	for i, c := range f.Consts {
		offer(c.Name, func(r *reader, n *yaml.Node) { f.Consts[i] = r.constant(c.Name, n) })
	}
	for i, t := range f.Types {
		offer(t.Name, func(r *reader, n *yaml.Node) { f.Types[i] = r.namedType(t.Name, n) })
	}
	flag := fmt.Sprintf("-set %s=%s", name, text)
	switch {
	case replace == nil && slices.ContainsFunc(f.Params, func(p Param) bool { return p.Name.Text == name }):
		return token.NoPos, fmt.Errorf("%s: %s is a param, which is given at each run; -set replaces a dim, a const or a named type", flag, name)
	case replace == nil:
		return token.NoPos, fmt.Errorf("%s: the spec has no dim, const or named type %s%s", flag, name, diag.Suggest(name, known))
	case strings.TrimSpace(text) == "":
		return declared.At, fmt.Errorf("%s: the value is missing", flag)
	}
	_, errs := parse(files, flag, []byte(text), func(r *reader, n *yaml.Node) bool { replace(r, n); return true })
	if len(errs) > 0 {
		return declared.At, fmt.Errorf("%s: %s", flag, errs[0].Msg)
	}
	return declared.At, nil
}
