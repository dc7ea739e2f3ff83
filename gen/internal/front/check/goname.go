package check

import (
	"go/token"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/runtime/plan"
)

// GoName returns the exported Go name for a name in a spec: max_iter becomes MaxIter.
// A name whose first letter has no capital gets an X before it.
func GoName(name string) string {
	var exported strings.Builder
	for word := range strings.SplitSeq(name, "_") {
		if first, size := utf8.DecodeRuneInString(word); size > 0 {
			exported.WriteRune(unicode.ToUpper(first))
			exported.WriteString(word[size:])
		}
	}
	if !token.IsExported(exported.String()) {
		return "X" + exported.String()
	}
	return exported.String()
}

// A goScope is the names in one Go struct or among one kind of Go type.
type goScope map[string]goOwner

// A goOwner is what has a Go name. A reserved name's owner is zero.
type goOwner struct {
	what string
	pos  token.Pos
}

func reserve(names ...string) goScope {
	scope := goScope{}
	for _, name := range names {
		scope[name] = goOwner{}
	}
	return scope
}

// goNames refuses two names of the generated API that would be one in Go.
func (c *checker) goNames() {
	instance := reserve("Params", "Dims", "Resize", "Wait", "Block", "Close")
	shapes, dims, params := reserve("Params", "Dims"), reserve(), reserve()
	for _, decl := range c.file.Programs {
		if c.claim(instance, "program", "", decl.Name) {
			c.claim(instance, "program", "Start", decl.Name)
		}
	}
	for _, decl := range c.file.Buffers {
		if decl.Role != plan.Temp {
			c.claim(instance, "buffer", "", decl.Name)
		}
	}
	for _, decl := range c.file.Shapes {
		c.claim(shapes, "shape", "", decl.Name)
	}
	for _, decl := range c.file.Dims {
		if decl.Dynamic {
			c.claim(dims, "dim", "", decl.Name)
		}
	}
	for _, decl := range c.file.Params {
		c.claim(params, "param", "", decl.Name)
	}
}

func (c *checker) claim(scope goScope, what, prefix string, name syntax.Name) bool {
	goName, owner := prefix+GoName(name.Text), goOwner{what + " " + name.Text, name.At}
	switch old, taken := scope[goName]; {
	case !taken:
		scope[goName] = owner
		return true
	case old.what == "":
		c.errorf(name.At, "%s would be %s in Go, which is reserved in the generated API; rename it", owner.what, goName)
	case old.pos == c.file.Source.Pos(0):
		c.errorf(name.At, "%s clashes with the default %s: both would be %s in Go; rename it, or add a section programs", owner.what, old.what, goName)
	default:
		c.errorf(name.At, "%s and %s clash: both would be %s in Go; rename one%s", old.what, owner.what, goName, c.note(old.pos, "the other is here"))
	}
	return false
}
