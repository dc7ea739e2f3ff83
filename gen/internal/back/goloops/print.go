package goloops

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	planPath  = "github.com/kiln/kiln/runtime/plan"
	loopsPath = "github.com/kiln/kiln/runtime/loops"
	halfPath  = "github.com/kiln/kiln/runtime/half"
)

// A printer prints one kernel. Go refuses a variable that nothing uses, so blocks are printed
// from their end, and a definition is left out unless something printed so far mentions it.
type printer struct {
	table  *ir.Table
	taken  map[string]int
	vars   map[*ir.Var]string
	arrays map[*kir.Memory]string
	used   map[string]bool
	// carried has the variables that change, which a copy cannot share a name with.
	carried map[*ir.Var]bool
	// values has what each Let names.
	values map[*ir.Var]*ir.Expr
	// windows has the slice, cut before its loop, that an access goes through.
	windows map[kir.Stmt]windowed
	polls   map[*kir.For]polling
}

// printKernel returns k as a function without its name. k has no statement that needs a workgroup.
func printKernel(table *ir.Table, k *kir.Kernel) jen.Code {
	p := &printer{
		table: table, taken: map[string]int{}, vars: map[*ir.Var]string{}, arrays: map[*kir.Memory]string{},
		used: map[string]bool{}, carried: map[*ir.Var]bool{}, values: map[*ir.Var]*ir.Expr{}, windows: map[kir.Stmt]windowed{},
		polls: map[*kir.For]polling{},
	}
	for _, name := range []string{"f", "lo", "hi", "scratch", "old", counter, stripStart, "n", "plan", "loops", "half", "math", "bits"} {
		p.taken[name] = 1
	}
	for _, m := range slices.Concat(k.Bindings, k.Shared) {
		p.arrays[m] = p.name(m.Name)
	}
	for _, in := range k.Inputs {
		p.declare(in.Var)
	}
	p.declareBlock(k.Body)
	p.choosePolls(k)

	body := p.block(k.Body)
	scratch := p.scratch(k.Shared)
	inputs := p.inputs(k)
	var views []jen.Code
	for i, m := range k.Bindings {
		if p.used[p.arrays[m]] {
			views = append(views, jen.Id(p.arrays[m]).Op(":=").Add(view(m.Type, i)))
		}
	}
	return jen.Params(jen.Id("f").Op("*").Qual(planPath, "Frame"), jen.List(jen.Id("lo"), jen.Id("hi")).Int()).
		Block(slices.Concat(views, inputs, scratch, body)...)
}

func view(t ir.Type, binding int) *jen.Statement {
	return jen.Qual(loopsPath, "View").Index(typeName(t)).Call(jen.Id("f").Dot("Buffers").Index(jen.Lit(binding)))
}

// name returns an unused identifier like hint.
func (p *printer) name(hint string) string {
	words := strings.FieldsFunc(hint, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		if runes := []rune(word); i > 0 {
			words[i] = string(unicode.ToUpper(runes[0])) + string(runes[1:])
		}
	}
	stem := strings.Join(words, "")
	if token.IsKeyword(stem) || types.Universe.Lookup(stem) != nil {
		stem += "Value"
	} else if !token.IsIdentifier(stem) {
		stem = "v" + stem
	}
	name, joint := stem, ""
	if strings.TrimRight(stem, "0123456789") != stem {
		joint = "_"
	}
	for p.taken[name] > 0 || types.Universe.Lookup(name) != nil {
		p.taken[stem]++
		name = stem + joint + strconv.Itoa(p.taken[stem])
	}
	p.taken[name] = 1
	return name
}

func (p *printer) declare(vars ...*ir.Var) {
	for _, v := range vars {
		if v != nil {
			p.vars[v] = p.name(v.Name)
		}
	}
}

// declareBlock names variables in the order in which a reader meets them.
func (p *printer) declareBlock(block kir.Block) {
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *kir.Let:
			if from := s.Value.Var; from != nil && !p.carried[from] {
				p.vars[s.Dst] = p.vars[from]
			} else {
				p.declare(s.Dst)
			}
			p.values[s.Dst] = s.Value
		case *kir.Load:
			p.declare(s.Dst...)
		case *kir.For:
			for _, c := range s.Carries {
				p.declare(c.Var)
				p.carried[c.Var] = true
				if c.Out != nil {
					p.vars[c.Out] = p.vars[c.Var]
				}
			}
			p.declare(s.Index)
			p.declareBlock(s.Body)
		case *kir.If:
			for _, m := range s.Merges {
				p.declare(m.Out)
			}
			p.declareBlock(s.Then)
			p.declareBlock(s.Else)
		}
	}
}

// named returns the value behind e if it is the variable of a Let, and else e.
func (p *printer) named(e *ir.Expr) *ir.Expr {
	for p.values[e.Var] != nil {
		e = p.values[e.Var]
	}
	return e
}

func (p *printer) use(name string) *jen.Statement {
	p.used[name] = true
	return jen.Id(name)
}

func (p *printer) live(v *ir.Var) bool { return v != nil && p.used[p.vars[v]] }

func (p *printer) inputs(k *kir.Kernel) []jen.Code {
	var lines []jen.Code
	for _, in := range k.Inputs {
		if !p.live(in.Var) {
			continue
		}
		var value *jen.Statement
		switch in.Source {
		case kir.Arg:
			value = jen.Id("f").Dot("Args").Index(jen.Lit(in.Index))
		case kir.Param:
			value = view(in.Var.Type, slices.Index(k.Bindings, in.From)).Index(jen.Lit(8 * in.Index / in.Var.Type.Size()))
		case kir.First:
			value = jen.Int32().Call(jen.Id("lo"))
		case kir.Last:
			value = jen.Int32().Call(jen.Id("hi"))
		default:
			panic("goloops: Go has no input like " + in.Var.Name)
		}
		lines = append(lines, jen.Id(p.vars[in.Var]).Op(":=").Add(value))
	}
	return lines
}

func (p *printer) scratch(arrays []*kir.Memory) []jen.Code {
	arrays = slices.DeleteFunc(slices.Clone(arrays), func(m *kir.Memory) bool { return !p.used[p.arrays[m]] })
	var lines []jen.Code
	for i, m := range arrays {
		from, rest := jen.Id("scratch"), jen.Id("scratch")
		if i == 0 {
			from = jen.Id("f").Dot("Scratch")
		}
		if i == len(arrays)-1 {
			rest = jen.Id("_")
		}
		lines = append(lines, jen.List(jen.Id(p.arrays[m]), rest).Op(":=").Qual(loopsPath, "Carve").Index(typeName(m.Type)).Call(from, p.expr(m.Len).bare()))
	}
	return lines
}

func (p *printer) block(block kir.Block) []jen.Code {
	var lines []jen.Code
	for _, stmt := range slices.Backward(block) {
		printed := p.stmt(stmt)
		slices.Reverse(printed)
		lines = append(lines, printed...)
	}
	slices.Reverse(lines)
	return lines
}

func (p *printer) stmt(stmt kir.Stmt) []jen.Code {
	switch s := stmt.(type) {
	case *kir.Let:
		if !p.live(s.Dst) || p.vars[s.Dst] == p.vars[s.Value.Var] {
			return nil
		}
		return []jen.Code{p.define(s.Dst, p.expr(s.Value).typed())}
	case *kir.Load:
		return p.load(s)
	case *kir.Store:
		return []jen.Code{jen.Add(p.element(s, s.To, s.Index)).Op("=").Add(narrow(s.To.Type, p.expr(s.Values[0])))}
	case *kir.Atomic:
		if s.Compensated() {
			return []jen.Code{p.compensatedAdd(s)}
		}
		old := p.table.NewVar("old", s.To.Type)
		p.vars[old] = "old"
		change := jen.Func().Params(jen.Id("old").Add(typeName(old.Type))).Add(typeName(old.Type)).
			Values(jen.Return(p.expr(p.table.Apply(s.Op, p.table.Var(old), s.Value)).bare()))
		return []jen.Code{jen.Qual(loopsPath, "Update").Call(jen.Op("&").Add(p.element(s, s.To, s.Index)), change)}
	case *kir.Sort:
		arrays := mapAll([]*kir.Memory{s.Keys, s.Tags, s.SpareKeys, s.SpareTags}, func(m *kir.Memory) jen.Code { return p.use(p.arrays[m]) })
		return []jen.Code{helper("Sort").Call(append([]jen.Code{p.expr(s.Count).bare()}, arrays...)...)}
	case *kir.For:
		return p.loop(s)
	case *kir.Break:
		return []jen.Code{jen.If(p.expr(s.If).bare()).Block(jen.Break())}
	case *kir.If:
		return p.branch(s)
	}
	panic("goloops: Go has no workgroups")
}

func (p *printer) define(v *ir.Var, value jen.Code) jen.Code {
	return jen.Id(p.vars[v]).Op(":=").Add(value)
}

func (p *printer) element(access kir.Stmt, m *kir.Memory, index *ir.Expr) jen.Code {
	if w, ok := p.windows[access]; ok {
		return p.use(w.name).Index(w.index())
	}
	return p.use(p.arrays[m]).Index(p.expr(index).bare())
}

func (p *printer) load(s *kir.Load) []jen.Code {
	v := s.Dst[0]
	if !p.live(v) {
		return nil
	}
	value := widen(s.From.Type, p.element(s, s.From, s.Index))
	if s.If == nil {
		return []jen.Code{p.define(v, value)}
	}
	return []jen.Code{
		jen.Var().Id(p.vars[v]).Add(typeName(v.Type)),
		jen.If(p.expr(s.If).bare()).Block(jen.Id(p.vars[v]).Op("=").Add(value)),
	}
}

// widen reads a stored element as its value type.
func widen(t ir.Type, element jen.Code) jen.Code {
	switch {
	case t == t.Value():
		return element
	case t.IsFloat():
		return jen.Add(element).Dot("Float32").Call()
	}
	return jen.Int32().Call(element)
}

// narrow wraps or rounds a value to the stored type.
func narrow(t ir.Type, value code) jen.Code {
	switch {
	case t == t.Value():
		return value.bare()
	case t.IsFloat():
		return jen.Qual(halfPath, "New"+strings.ToUpper(t.String())).Call(value.typed())
	}
	return typeName(t).Call(value.variable().bare())
}

func (p *printer) branch(s *kir.If) []jen.Code {
	var lines, then, otherwise []jen.Code
	for _, m := range s.Merges {
		if p.live(m.Out) {
			lines = append(lines, jen.Var().Id(p.vars[m.Out]).Add(typeName(m.Out.Type)))
			then = append(then, jen.Id(p.vars[m.Out]).Op("=").Add(p.expr(m.Then).bare()))
			if m.Else.Op != ir.OpConst || m.Else.Bits != 0 {
				otherwise = append(otherwise, jen.Id(p.vars[m.Out]).Op("=").Add(p.expr(m.Else).bare()))
			}
		}
	}
	then, otherwise = append(p.block(s.Then), then...), append(p.block(s.Else), otherwise...)
	switch {
	case len(otherwise) > 0:
		return append(lines, jen.If(p.expr(s.Cond).bare()).Block(then...).Else().Block(otherwise...))
	case len(then) > 0:
		return append(lines, jen.If(p.expr(s.Cond).bare()).Block(then...))
	}
	return nil
}

// compensatedAdd adds to an array with a residual. Where that needs no atomics, the usual case is inlined.
func (p *printer) compensatedAdd(s *kir.Atomic) jen.Code {
	add := helper("Add").Call(p.use(p.arrays[s.To]), p.use(p.arrays[s.To.Residual]), p.expr(s.Index).bare(), p.expr(s.Value).bare(), jen.Lit(!s.Exclusive))
	if !s.Exclusive {
		return add
	}
	return jen.If(jen.Op("!").Add(helper("TryAdd")).Call(jen.Op("&").Add(p.element(s, s.To, s.Index)), p.expr(s.Value).bare())).Block(add)
}
