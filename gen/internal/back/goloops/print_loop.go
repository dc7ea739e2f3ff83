package goloops

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// counter is the variable that walks the windows. Loops with windows do not nest, so they can all use it.
const counter = "at"

// stripStart is likewise the index at which the current strip of such a loop starts.
const stripStart = "from"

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
