package goloops

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// counter is the variable that walks the windows. Loops with windows do not nest, so they can all use it.
const counter = "at"

// stripStart is likewise the index at which the current strip of such a loop starts.
const stripStart = "from"

// A window is the run of an array that a loop steps through. Cutting it out first takes
// the bounds check and the index arithmetic out of the loop.
type window struct {
	name  string
	array *kir.Memory
	// Its accesses start from least to greatest elements after base. Only a loop of a fixed length
	// has several in one, since Go then proves them in bounds. That leaves its registers for values.
	base            *ir.Expr
	least, greatest int64
}

// A windowed access starts offset elements after its window's base.
type windowed struct {
	*window
	offset int64
}

func (w windowed) index() jen.Code {
	if w.offset == w.least {
		return jen.Id(counter)
	}
	return jen.Id(counter).Op("+").Lit(int(w.offset - w.least))
}

func (p *printer) loop(s *kir.For) []jen.Code {
	first := s.Lo // the index at which the windows start
	if p.polls[s] != never {
		from := p.table.NewVar(stripStart, plan.I32)
		first, p.vars[from] = p.table.Var(from), stripStart
	}
	windows := p.findWindows(s, first)
	advance := p.advance(s.Carries)
	body := append(p.block(s.Body), advance...)
	if len(body) == 0 && len(s.Carries) == 0 {
		return nil
	}
	var lines []jen.Code
	for _, c := range s.Carries {
		lines = append(lines, p.define(c.Var, p.expr(c.Init).typed()))
		if !p.live(c.Var) {
			lines = append(lines, jen.Id("_").Op("=").Id(p.vars[c.Var]))
		}
	}
	index := p.vars[s.Index]
	var cuts []jen.Code
	count := jen.Id("")
	for _, w := range windows {
		if p.used[w.name] {
			cuts = append(cuts, p.cut(w, s, count))
		}
	}
	if len(cuts) == 0 {
		step := jen.Id(index).Op("++")
		if !s.Step.IsInt(1) {
			step = jen.Id(index).Op("+=").Add(p.expr(s.Step).bare())
		}
		if p.polls[s] != never {
			body = slices.Insert(body, 0, poll())
		}
		return append(lines, jen.For(p.define(s.Index, p.expr(s.Lo).typed()), jen.Id(index).Op("<").Add(p.expr(s.Hi).above(rankCompare)), step).Block(body...))
	}

	if p.live(s.Index) {
		value := jen.Int32().Call(jen.Id(counter))
		if !first.IsInt(0) {
			value = jen.Add(p.expr(first).above(rankSum - 1)).Op("+").Add(value)
		}
		body = slices.Insert(body, 0, p.define(s.Index, value))
	}
	inner := jen.For(jen.Id(counter).Op(":=").Range().Add(count)).Block(body...)
	if p.polls[s] != never {
		*count = *jen.Id("n")
		return append(lines, p.strips(s, first, append(cuts, inner)))
	}
	passes := p.passes(s)
	if n, ok := passes.Int(); ok && n > 0 {
		*count = *jen.Lit(int(n))
		return append(slices.Concat(lines, cuts), inner)
	}
	// The windows of a loop without passes may lie anywhere.
	*count = *jen.Id("n")
	cuts = slices.Insert(cuts, 0, jen.Code(jen.Add(count).Op(":=").Int().Call(p.expr(passes).variable().bare())))
	return append(lines, jen.If(p.expr(p.table.Apply(ir.OpLt, s.Lo, s.Hi)).bare()).
		Block(append(cuts, inner)...))
}

// cut defines the slice of a window of a loop, which makes count passes.
func (p *printer) cut(w *window, s *kir.For, count jen.Code) jen.Code {
	from := p.use(p.arrays[w.array])
	if start := p.table.FromPoly(p.table.Poly(w.base).Add(p.table.Poly(p.table.Int(w.least)))); !start.IsInt(0) {
		from.Index(p.expr(start).bare(), jen.Empty())
	}
	if passes, _ := p.passes(s).Int(); w.greatest > w.least {
		count = jen.Lit(int(passes + w.greatest - w.least))
	}
	return jen.Id(w.name).Op(":=").Add(from).Index(jen.Empty(), count)
}

// passes returns how many times a loop with a step of 1 runs, if it runs at all.
func (p *printer) passes(s *kir.For) *ir.Expr {
	if difference := p.table.Canonical(p.table.Apply(ir.OpSub, p.named(s.Hi), s.Lo)); difference.Op == ir.OpConst {
		return difference
	} else if s.Lo.IsInt(0) {
		return s.Hi
	}
	return p.table.Apply(ir.OpSub, s.Hi, s.Lo)
}

// advance gives the carries their next values: one by one unless a later one reads an earlier.
func (p *printer) advance(carries []kir.Carry) []jen.Code {
	var names, values, lines []jen.Code
	together := false
	for i, c := range carries {
		if c.Next.Var == c.Var {
			continue
		}
		together = together || slices.ContainsFunc(carries[i+1:], func(later kir.Carry) bool { return later.Next.Uses(c.Var) })
		names, values, lines = append(names, jen.Id(p.vars[c.Var])), append(values, p.expr(c.Next).bare()), append(lines, p.assign(c.Var, c.Next))
	}
	if together {
		return []jen.Code{jen.List(names...).Op("=").List(values...)}
	}
	return lines
}

// assign prints v = next. Go's min and max of floats are slow, and a running one seldom changes, so it gets a branch.
func (p *printer) assign(v *ir.Var, next *ir.Expr) jen.Code {
	self := p.table.Var(v)
	set := func(value *ir.Expr) jen.Code { return jen.Id(p.vars[v]).Op("=").Add(p.expr(value).bare()) }
	switch {
	case next.Op == ir.OpAdd && next.Args[0] == self:
		return jen.Id(p.vars[v]).Op("+=").Add(p.expr(next.Args[1]).bare())
	case next.Op == ir.OpAdd && next.Args[1] == self:
		return jen.Id(p.vars[v]).Op("+=").Add(p.expr(next.Args[0]).bare())
	case next.Op == ir.OpSelect && next.Args[2] == self && next.Args[1] != self:
		return jen.If(p.expr(next.Args[0]).bare()).Block(set(next.Args[1]))
	case (next.Op == ir.OpMin || next.Op == ir.OpMax) && v.Type.IsFloat() && next.Args[1] == self && next.Args[0].Op == ir.OpVar && next.Args[0] != self:
		stays := p.table.Apply(ir.OpLe, next.Args...)
		if next.Op == ir.OpMin {
			stays = p.table.Apply(ir.OpLe, self, next.Args[0])
		}
		changes := p.table.Apply(ir.OpLogicalAnd, p.table.Apply(ir.OpNot, stays), p.table.Apply(ir.OpNot, p.table.Apply(ir.OpIsNaN, self)))
		return jen.If(p.expr(changes).bare()).Block(set(next.Args[0]))
	}
	return set(next)
}

// findWindows gives a window to each access that an innermost loop makes in every pass, one element further each time.
// It starts where the loop's index is first.
func (p *printer) findWindows(s *kir.For, first *ir.Expr) (windows []*window) {
	local := map[*ir.Var]bool{s.Index: true}
	for _, c := range s.Carries {
		local[c.Var] = true
	}
	passes, fixed := p.passes(s).Int()
	if !s.Step.IsInt(1) || fixed && passes < schedule.LeastRun || !straight(s.Body, local) {
		return nil
	}
	named := map[*ir.Var]*ir.Expr{}
	for _, stmt := range s.Body {
		var array *kir.Memory
		var index *ir.Expr
		switch access := stmt.(type) {
		case *kir.Let:
			if access.Dst.Type == plan.I32 {
				named[access.Dst] = p.expand(access.Value, named)
			}
		case *kir.Load:
			if access.If == nil {
				array, index = access.From, access.Index
			}
		case *kir.Store:
			array, index = access.To, access.Index
		}
		if array == nil {
			continue
		}
		slope, rest, linear := p.table.Poly(p.expand(index, named)).Linear(p.table.Var(s.Index))
		step, constant := slope.Const()
		if !linear || !constant || step != 1 || slices.ContainsFunc(p.table.FromPoly(rest).Free, func(v *ir.Var) bool { return local[v] }) {
			continue
		}
		start, offset := rest.Add(p.table.Poly(first)), int64(0)
		if fixed && p.polls[s] == never {
			start, offset = start.SplitConst()
		}
		base := p.table.FromPoly(start)
		i := slices.IndexFunc(windows, func(w *window) bool { return w.array == array && w.base == base })
		if i < 0 {
			i, windows = len(windows), append(windows, &window{p.name(array.Name + " run"), array, base, offset, offset})
		}
		w := windows[i]
		w.least, w.greatest, p.windows[stmt] = min(w.least, offset), max(w.greatest, offset), windowed{w, offset}
	}
	return windows
}

// expand replaces the named terms and factors of an index with their values.
func (p *printer) expand(index *ir.Expr, named map[*ir.Var]*ir.Expr) *ir.Expr {
	switch {
	case named[index.Var] != nil:
		return named[index.Var]
	case index.Op == ir.OpAdd || index.Op == ir.OpSub || index.Op == ir.OpMul:
		return p.table.Apply(index.Op, p.expand(index.Args[0], named), p.expand(index.Args[1], named))
	}
	return index
}

// straight reports whether a block has no loop and no break. It adds the variables that it defines to local.
func straight(block kir.Block, local map[*ir.Var]bool) bool {
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *kir.Let:
			local[s.Dst] = true
		case *kir.Load:
			local[s.Dst[0]] = true
		case *kir.If:
			for _, m := range s.Merges {
				local[m.Out] = true
			}
			if !straight(s.Then, local) || !straight(s.Else, local) {
				return false
			}
		case *kir.For, *kir.Break:
			return false
		}
	}
	return true
}
