package gen

import (
	"fmt"
	"go/token"
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/syntax"
)

// shareOut returns, for each spec, the entries of set that name one of its dims, consts or types.
func shareOut(set map[string]string, specs []Spec) ([]map[string]string, error) {
	if len(specs) == 1 || len(set) == 0 {
		// The checker says more about a name that is wrong.
		return slices.Repeat([]map[string]string{set}, len(specs)), nil
	}
	shares, unused := make([]map[string]string, len(specs)), maps.Clone(set)
	for i, spec := range specs {
		file, errs := syntax.Parse(token.NewFileSet(), spec.Path, spec.Source)
		if len(errs) > 0 {
			// What is missing may be in the part that did not parse, and checking will report that.
			clear(unused)
			continue
		}
		shares[i] = map[string]string{}
		for _, name := range settable(file) {
			if value, ok := set[name]; ok {
				shares[i][name] = value
				delete(unused, name)
			}
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("-set replaces dims, consts and types, and no spec has one named %s", strings.Join(slices.Sorted(maps.Keys(unused)), " or "))
	}
	return shares, nil
}

func settable(file *syntax.File) (names []string) {
	for _, d := range file.Dims {
		names = append(names, d.Name.Text)
	}
	for _, c := range file.Consts {
		names = append(names, c.Name.Text)
	}
	for _, t := range file.Types {
		names = append(names, t.Name.Text)
	}
	return names
}
