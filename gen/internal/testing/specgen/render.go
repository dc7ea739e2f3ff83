package specgen

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
)

// A document is the sections of a spec, each a list of entries.
type document struct {
	imports, types, dims, require, consts, params, buffers, funcs, procedures, rules, programs []string
}

func (d document) String() string {
	return flowSection("imports", d.imports) + section("types", d.types) + section("dims", d.dims) + flowSection("require", d.require) +
		section("consts", d.consts) + section("params", d.params) + section("buffers", d.buffers) + section("funcs", d.funcs) +
		section("rules", slices.Concat(d.procedures, d.rules)) + section("programs", d.programs)
}

func section(key string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return key + ":" + indent("\n"+strings.Join(entries, "\n")) + "\n"
}

func flowSection(key string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return key + ": " + brackets(entries) + "\n"
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n  ") }

func block(lines []string) string { return "|" + indent("\n"+strings.Join(lines, "\n")) }

var word = regexp.MustCompile(`[A-Za-z]\w*`)

func words(texts ...string) []string { return word.FindAllString(strings.Join(texts, " "), -1) }

// rename replaces the words of text that names has.
func rename(text string, names map[string]string) string {
	return word.ReplaceAllStringFunc(text, func(w string) string { return cmp.Or(names[w], w) })
}

func renameAll(texts []string, names map[string]string) []string {
	return convertAll(texts, func(text string) string { return rename(text, names) })
}

func (d draft) render() *Case {
	c := &Case{Inputs: tensor.Inputs{Buffers: map[string]*tensor.Tensor{}}, Inexact: map[string]bool{}, Spectra: map[string]string{},
		Tolerances: map[string]Tolerance{}, Unordered: d.unordered, draft: d}
	uses := d.usage()
	c.Faults = uses.faults
	for i := range d.programs {
		c.Programs = append(c.Programs, programName(i))
	}
	for i, b := range d.buffers {
		u := uses.names[b.name]
		if u == nil {
			continue
		}
		if role := u.role(b); role == "in" || role == "state" {
			c.Inputs.Buffers[b.name] = b.data(d.random(i), d.sizes)
		}
		if c.Inexact[b.name] = b.inexact; b.otherPart != nil {
			c.Spectra[b.name] = b.otherPart.name
		}
		if b.tolerance != (Tolerance{}) {
			c.Tolerances[b.name] = b.tolerance
		}
	}
	for _, p := range d.params {
		if p.follows != nil {
			p.value = tensor.FromInt(p.typ, int64(p.follows(d.sizes)))
		}
		if uses.has(p.name) {
			c.Inputs.Params = append(c.Inputs.Params, p.value)
		}
	}
	for _, dim := range d.dims {
		if uses.has(dim.name) && dim.dynamic {
			c.Inputs.Dims = append(c.Inputs.Dims, d.sizes[dim])
		}
	}
	c.Source = d.document(false).String()
	return c
}

// random returns the source of the data of the buffer at a position.
func (d draft) random(at int) *rand.Rand { return rand.New(rand.NewPCG(d.seed, uint64(at)+1)) }

func programName(i int) string { return fmt.Sprint("program", i+1) }

// document writes d with the forms of reuse, or if plain without them.
func (d draft) document(plain bool) document {
	uses := d.usage()
	w := writer{plain: plain, written: map[string]bool{}}
	for i, steps := range d.programs {
		names := convertAll(steps, w.step)
		if n := min(d.prologue, len(names)); i == 0 && n > 0 && !plain {
			w.programs = append(w.programs, "prologue: "+brackets(names[:n]))
			names = slices.Replace(names, 0, n, "prologue")
		}
		w.programs = append(w.programs, programName(i)+": "+brackets(names))
	}
	w.addDefinitions(d.tables)
	for _, b := range d.buffers {
		if u := uses.names[b.name]; u != nil && u.declares(b) {
			w.buffers = append(w.buffers, b.render(u.role(b)))
		}
	}
	for _, p := range d.params {
		if uses.has(p.name) {
			w.params = append(w.params, fmt.Sprintf("%s: %v", p.name, p.typ))
		}
	}
	for _, dim := range d.dims {
		if !uses.has(dim.name) {
			continue
		}
		extent := fmt.Sprint(d.sizes[dim])
		if d.requires && !plain {
			w.require = append(w.require, fmt.Sprintf("%s %% 4 == %d", dim.name, d.sizes[dim]%4))
		}
		if dim.dynamic {
			extent = "dynamic"
		}
		w.dims = append(w.dims, dim.name+": "+extent)
	}
	if d.named != 0 && !plain {
		names := map[string]string{d.named.String(): "number"}
		w.types = []string{"number: " + d.named.String()}
		w.params, w.buffers, w.rules = renameAll(w.params, names), renameAll(w.buffers, names), renameAll(w.rules, names)
	}
	return w.document
}

// A writer adds steps, and what they need, to a document.
type writer struct {
	document
	plain   bool
	written map[string]bool
}

// step returns s as an item of a list of steps.
func (w *writer) step(s step) string {
	if s.stmts == nil {
		header := s.header
		if w.plain {
			header = cmp.Or(s.plainHeader, header)
		}
		return fmt.Sprintf("{%s, steps: %s}", header, list(s.body, w.step))
	}
	isNew, calls := !w.written[s.name], s.callee != nil && !w.plain
	w.written[s.name] = true
	lines := convertAll(s.stmts, func(s stmt) string {
		if w.plain {
			return cmp.Or(s.plain, s.text)
		}
		return s.text
	})
	if calls {
		switch lines = []string{s.callee.call}; {
		case isNew && s.callee.isFunc:
			w.funcs = append(w.funcs, s.callee.definition)
		case isNew:
			w.procedures = append(w.procedures, s.callee.definition)
		}
		if s.callee.isStep {
			return `"` + s.callee.call + `"`
		}
	}
	switch {
	case isNew && s.options == "":
		w.rules = append(w.rules, s.name+": "+block(lines))
	case isNew:
		w.rules = append(w.rules, s.name+":"+indent("\n"+s.options+"\ndo: "+block(lines)))
	}
	return s.name
}

// addDefinitions adds the consts, funcs and imports whose names occur.
func (w *writer) addDefinitions(tables []string) {
	used := func(definitions []string) []string {
		names := words(slices.Concat(w.funcs, w.procedures, w.rules, w.programs)...)
		return filter(definitions, func(text string) bool {
			return slices.Contains(names, word.FindString(text)) && !slices.Contains(w.funcs, text)
		})
	}
	for all := slices.Concat(funcs, reusableFuncs, plainFuncs, gridFuncs, smoothFuncs); len(used(all)) > 0; {
		w.funcs = append(w.funcs, used(all)...)
	}
	w.consts, w.imports = used(slices.Concat(consts, tables)), used([]string{"nn", "random"})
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

// Rewrites returns the spec of c with its calls and shorthands written out, and with its definitions in an imported
// file and its dims and types given as by -set. The checker expands all of these, so only they can catch it in a mistake.
func (c *Case) Rewrites() []Rewrite {
	main := c.draft.document(false)
	library := document{imports: main.imports, consts: main.consts, funcs: main.funcs, procedures: main.procedures}
	qualified := map[string]string{}
	for _, definition := range slices.Concat(main.consts, main.funcs, main.procedures) {
		name := word.FindString(definition)
		qualified[name] = "own." + name
	}
	main.consts, main.funcs, main.procedures = nil, nil, nil
	main.rules, main.programs = renameAll(main.rules, qualified), renameAll(main.programs, qualified)
	if len(qualified) > 0 {
		main.imports = append(slices.Clip(main.imports), "lib/own.yml")
	}
	set := map[string]string{}
	replaceWith := func(wrong string) func(string) string {
		return func(entry string) string {
			name, value, _ := strings.Cut(entry, ": ")
			set[name] = value
			return name + ": " + wrong
		}
	}
	main.dims, main.types = convertAll(main.dims, replaceWith("11")), convertAll(main.types, replaceWith("u8"))
	return []Rewrite{
		{Name: "written out", Source: c.draft.document(true).String()},
		{Name: "imported", Source: main.String(), Files: map[string]string{"lib/own.yml": library.String()}, Set: set},
	}
}
