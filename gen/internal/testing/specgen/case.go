// Package specgen draws random well-typed specs, with inputs, on which every correct implementation agrees.
//
// Floats are kept to multiples of a power of two that are small enough for all arithmetic on them to be exact,
// so neither reassociation nor fma changes a bit, and comparisons and subscripts may depend on them.
// Inexact results, such as a softmax, are well conditioned and are never read again.
// A spec faults only on purpose, and then the bad value reaches a result.
package specgen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A Case is a spec and its inputs.
type Case struct {
	Source string
	// Programs are to be run in this order on one instance.
	Programs []string
	Inputs   tensor.Inputs
	// Inexact has the buffers that depend on rounding. All others must match exactly.
	Inexact map[string]bool
	// Faults says that the last program ends in a fault.
	Faults bool

	draft draft
}

// A draft is a spec in parts. Roles are not among them: they follow from the statements, so any rule can be dropped.
type draft struct {
	seed     uint64
	dims     []*dim
	sizes    sizes
	params   []param
	buffers  []*buffer
	programs [][]step
}

// A dim is a named extent, or base + 1.
type dim struct {
	name    string
	dynamic bool
	base    *dim
}

type sizes map[*dim]int

func (s sizes) of(d *dim) int {
	if d.base != nil {
		return s[d.base] + 1
	}
	return s[d]
}

func (s sizes) shape(axes []*dim) []int { return convertAll(axes, s.of) }

type param struct {
	name  string
	typ   plan.Type
	value uint64
}

type buffer struct {
	name     string
	typ      plan.Type
	axes     []*dim
	boundary string
	// holds covers every float that the buffer has held.
	holds magnitude
	// fill makes the buffer's data. Without it, the data is random.
	fill func(r *rand.Rand, s sizes) *tensor.Tensor

	input      bool // starts with data even if a rule writes it first
	undeclared bool // if it turns out to be a temp
	visible    bool // even if a rule reads it
	csr        bool
	inexact    bool
}

// A step is a rule if it has statements, and otherwise a loop.
type step struct {
	name    string
	options string
	stmts   []stmt
	faults  bool

	header string
	body   []step
}

// A stmt is the name of target, then rest.
type stmt struct {
	target *buffer
	rest   string
}

// A usage is how the programs use a name.
type usage struct {
	program                    int
	written, readFirst, shared bool
	// consumed says that something reads the last write.
	consumed bool
}

var word = regexp.MustCompile(`[A-Za-z]\w*`)

// A writer renders a draft.
type writer struct {
	uses    map[string]*usage
	program int
	rules   []step
}

func (w *writer) use(name string, write bool) {
	u := w.uses[name]
	if u == nil {
		u = &usage{program: w.program, readFirst: !write}
		w.uses[name] = u
	}
	u.written, u.consumed, u.shared = u.written || write, !write, u.shared || u.program != w.program
}

func (w *writer) read(text string) {
	for _, name := range word.FindAllString(text, -1) {
		w.use(name, false)
	}
}

// steps returns a list of steps in YAML, and notes their rules and uses.
func (w *writer) steps(steps []step) string {
	return list(steps, func(s step) string {
		if s.stmts == nil {
			w.read(s.header)
			return fmt.Sprintf("{%s, steps: %s}", s.header, w.steps(s.body))
		}
		for _, stmt := range s.stmts {
			w.read(stmt.rest)
			w.use(stmt.target.name, true)
			// An out would start at zero again, and reading its neighbours would be refused as a recurrence.
			if u := w.uses[stmt.target.name]; u.shared && slices.Contains(word.FindAllString(stmt.rest, -1), stmt.target.name) {
				u.readFirst = true
			}
		}
		if !slices.ContainsFunc(w.rules, func(rule step) bool { return rule.name == s.name }) {
			w.rules = append(w.rules, s)
		}
		return s.name
	})
}

func (u *usage) role(b *buffer) string {
	switch {
	case !u.written:
		return "in"
	case u.readFirst || b.input:
		return "state"
	case u.shared || !u.consumed || b.visible:
		return "out"
	}
	return "temp"
}

func (d draft) render() *Case {
	c := &Case{Inputs: tensor.Inputs{Buffers: map[string]*tensor.Tensor{}}, Inexact: map[string]bool{}, draft: d}
	w := writer{uses: map[string]*usage{}}
	var dims, params, buffers, rules, programs []string
	for i, steps := range d.programs {
		w.program = i
		c.Programs = append(c.Programs, fmt.Sprint("program", i+1))
		programs = append(programs, c.Programs[i]+": "+w.steps(steps))
	}
	for _, rule := range w.rules {
		rules = append(rules, rule.render())
		c.Faults = c.Faults || rule.faults
	}
	for i, b := range d.buffers {
		u := w.uses[b.name]
		if u == nil {
			continue
		}
		role := u.role(b)
		if role == "in" || role == "state" {
			c.Inputs.Buffers[b.name] = b.data(rand.New(rand.NewPCG(d.seed, uint64(i)+1)), d.sizes)
		}
		if role != "temp" || !b.undeclared {
			buffers = append(buffers, b.render(role))
			w.read(buffers[len(buffers)-1])
		}
		c.Inexact[b.name] = b.inexact
	}
	for _, p := range d.params {
		if w.uses[p.name] != nil {
			params = append(params, fmt.Sprintf("%s: %v", p.name, p.typ))
			c.Inputs.Params = append(c.Inputs.Params, p.value)
		}
	}
	for _, dim := range d.dims {
		switch {
		case w.uses[dim.name] == nil:
		case dim.dynamic:
			dims = append(dims, dim.name+": dynamic")
			c.Inputs.Dims = append(c.Inputs.Dims, d.sizes[dim])
		default:
			dims = append(dims, fmt.Sprintf("%s: %d", dim.name, d.sizes[dim]))
		}
	}
	c.Source = section("dims", dims) + section("consts", w.used(consts)) + section("params", params) + section("buffers", buffers) +
		section("funcs", w.used(funcs)) + section("rules", rules) + section("programs", programs)
	return c
}

// used returns the definitions whose names occur.
func (w *writer) used(definitions []string) []string {
	return filter(definitions, func(text string) bool { return w.uses[word.FindString(text)] != nil })
}

func (b *buffer) render(role string) string {
	text := fmt.Sprintf("%s: {type: %v, shape: %s, role: %s", b.name, b.typ, list(b.axes, func(d *dim) string { return d.name }), role)
	if b.boundary != "" {
		text += ", boundary: " + b.boundary
	}
	if b.csr {
		text += ", format: csr"
	}
	return text + "}"
}

func (s step) render() string {
	block := "|"
	for _, stmt := range s.stmts {
		block += "\n  " + stmt.target.name + stmt.rest
	}
	if s.options == "" {
		return s.name + ": " + block
	}
	return s.name + ":" + indent("\n"+s.options+"\ndo: "+block)
}

func section(key string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return key + ":" + indent("\n"+strings.Join(entries, "\n")) + "\n"
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n  ") }

func list[T any](items []T, text func(T) string) string {
	return "[" + strings.Join(convertAll(items, text), ", ") + "]"
}

func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
