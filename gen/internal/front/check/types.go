package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/runtime/plan"
)

// declareTypes resolves the named types, which may name each other in any order.
func (c *checker) declareTypes() {
	values := map[string]syntax.Name{}
	for _, decl := range c.file.Types {
		switch {
		case isConversion(decl.Name.Text):
			c.errorf(decl.Name.At, "%s is a built-in type, so it cannot name another", decl.Name.Text)
		case c.funcs[decl.Name.Text] != nil:
			c.errorf(decl.Name.At, "type %s has the name of a func, so a call could mean either", decl.Name.Text)
			c.types[decl.Name.Text] = 0
		default:
			values[decl.Name.Text], c.types[decl.Name.Text] = decl.Value, 0
		}
	}
	active := map[string]bool{}
	var resolve func(name syntax.Name) plan.Type
	resolve = func(name syntax.Name) plan.Type {
		if active[name.Text] {
			c.errorf(name.At, "type %s is defined in terms of itself, which is a cycle", name.Text)
			return 0
		}
		if next, open := values[name.Text]; open {
			delete(values, name.Text)
			active[name.Text] = true
			c.types[name.Text] = resolve(next)
			active[name.Text] = false
		}
		return c.declaredType(name)
	}
	for _, decl := range c.file.Types {
		resolve(decl.Name)
	}
}

// isConversion reports whether name is a built-in type to which values convert. A spec may give the others' names its own meaning.
func isConversion(name string) bool {
	t, ok := syntax.TypeNamed(name)
	return ok && !t.IsQuantised()
}

// typeNamed returns a built-in or a named type. One that has errors is 0.
func (m *module) typeNamed(name string) (plan.Type, bool) {
	if t, ok := m.types[name]; ok {
		return t, true
	}
	return syntax.TypeNamed(name)
}

// declaredType returns the type that a declaration names, or 0 after an error.
func (c *checker) declaredType(name syntax.Name) plan.Type {
	t, ok := c.typeNamed(name.Text)
	if ok {
		return t
	}
	if name.At.IsValid() && c.spend(name.At, len(c.types)) {
		known := slices.Concat(syntax.TypeNames, slices.Sorted(maps.Keys(c.types)))
		c.errorf(name.At, "unknown type %.40q (use one of %s)%s", name.Text, strings.Join(syntax.TypeNames, ", "), diag.DidYouMean(name.Text, known))
	}
	return 0
}
