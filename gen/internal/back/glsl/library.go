package glsl

import (
	"regexp"
	"strings"
	"sync"
	"text/template"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/templates"
)

var library = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(templates.FS, "*.glsl"))
})

var helperName = regexp.MustCompile(`\bk_[a-z]\w*`)

// templateData is a helper or a tupleHelper.
type templateData interface{ Combine(a, b string) string }

// A helper is the data of a helper's template.
type helper struct {
	scalar
	// To or Op is the argument in the helper's name.
	To        scalar
	Op        string
	Subgroups bool
	// Func is the name of a helper that is made for one array, and Memory is how it reaches that array.
	Func, Memory string
	Residual     residual
}

// combiners has the operations that atomics and reductions take, by their names in helpers.
var combiners = map[ir.Op]string{
	ir.OpAdd: "add", ir.OpMul: "mul", ir.OpMin: "min", ir.OpMax: "max", ir.OpAnd: "and", ir.OpOr: "or", ir.OpXor: "xor",
}

// Combine is Op applied to two variables.
func (h helper) Combine(a, b string) string {
	switch {
	case h.typ == plan.Bool:
		return a + map[string]string{"and": " && ", "min": " && ", "or": " || ", "max": " || ", "xor": " != "}[h.Op] + b
	case h.Op != "min" && h.Op != "max":
		return a + map[string]string{"add": " + ", "mul": " * ", "and": " & ", "or": " | ", "xor": " ^ "}[h.Op] + b
	case h.typ.IsFloat():
		return "k_" + h.Op + "_" + h.N() + "(" + a + ", " + b + ")"
	}
	return h.Op + "(" + a + ", " + b + ")"
}

// Capital is Op as GLSL's functions spell it.
func (h helper) Capital() string { return capital(h.Op) }

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// find returns the most specific template that defines a helper for a type, or "".
func find(name string, t ir.Type) string {
	suffixes := []string{"_" + t.String()}
	switch {
	case t.IsFloat():
		suffixes = append(suffixes, "_float")
	case t.IsSigned():
		suffixes = append(suffixes, "_signed", "_integer")
	case t.IsUnsigned():
		suffixes = append(suffixes, "_unsigned", "_integer")
	}
	for _, suffix := range append(suffixes, "") {
		if library().Lookup(name+suffix) != nil {
			return name + suffix
		}
	}
	return ""
}

func typeNamed(name string) ir.Type {
	for t := plan.Bool; t <= plan.F64; t++ {
		if t.String() == name {
			return t
		}
	}
	return 0
}

// include adds the helper k_NAME, k_NAME_TYPE or k_NAME_ARG_TYPE to the shader.
func (p *printer) include(name string) {
	if p.included[name] {
		return
	}
	p.included[name] = true
	parts := strings.Split(name, "_")[1:]
	subgroups := p.kernel.Allows&plan.Subgroups != 0
	if t, ok := p.tuples[parts[len(parts)-1]]; ok {
		template := parts[0]
		if library().Lookup(template+"_tuple") != nil {
			template += "_tuple"
		}
		p.addHelper(template, tupleHelper{tuple: t, Op: parts[1], Subgroups: subgroups})
		return
	}
	data := helper{scalar: scalar{typeNamed(parts[len(parts)-1])}, Subgroups: subgroups}
	if len(parts) == 3 {
		data.Op, data.To = parts[1], scalar{typeNamed(parts[1])}
	}
	p.addHelper(find(parts[0], data.typ), data)
}

// addHelper adds a template's text after the helpers that it mentions, and notes what it uses.
func (p *printer) addHelper(template string, data templateData) {
	text := p.execute(template, data)
	for _, name := range helperName.FindAllString(text, -1) {
		p.include(name)
	}
	p.helpers = append(p.helpers, text)
	p.hints = p.hints || strings.Contains(text, "[[unroll]]")
	p.votes = p.votes || strings.Contains(text, "subgroupBallot")
	if strings.Contains(text, "int64_t") {
		p.needs |= plan.Int64
	}
}

func (p *printer) execute(template string, data any) string {
	var text strings.Builder
	if err := library().ExecuteTemplate(&text, template, data); err != nil {
		p.errs = append(p.errs, err)
	}
	return strings.TrimSpace(text.String())
}
