package glsl

import (
	"slices"
	"strconv"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

func (p *printer) block(block kir.Block) {
	for i, stmt := range block {
		if !p.readInPlace(stmt, block[i+1:]) {
			p.stmt(stmt)
		}
	}
}

func (p *printer) stmt(stmt kir.Stmt) {
	switch s := stmt.(type) {
	case *kir.Let:
		if from := s.Value.Var; from != nil && !p.carried[from] {
			p.vars[s.Dst] = p.expr(s.Value).text
			return
		}
		value := p.preciseExpr(s.Value)
		p.line("%s %s = %s;", p.qualified(s.Dst.Type, s.Value), p.declare(s.Dst), value)
	case *kir.Load:
		p.load(s)
	case *kir.Store:
		p.store(s)
	case *kir.Atomic:
		p.atomic(s)
	case *kir.For:
		if s.Unroll == kir.ByCalls {
			p.calls(s)
		} else {
			p.loop(s)
		}
	case *kir.Break:
		p.line("if (%s) break;", p.expr(s.If).text)
	case *kir.If:
		p.branch(s)
	case *kir.Greatest:
		p.define(s.Dst, p.greatest(s.Values).text)
	case *kir.Barrier:
		if s.Only == nil {
			p.line("barrier();")
		} else {
			p.line("%s;", p.call("k_meet", atom(strconv.Itoa(s.Only.Crew))).text)
		}
	case *kir.GroupReduce:
		p.groupReduce(s)
	case *kir.GroupScan:
		total := p.name("total")
		p.line("%s %s;", p.packedType(s.Combiner), total)
		p.unpack(s.Before, s.Combiner, p.collective("scan", s.Combiner, s.Values, p.pack(s.Combiner, s.Combiner.Identity.Components()), atom(total)))
		p.alias(s.Total, total)
	case *kir.Rank:
		rank := p.arrayHelper("rank", s.Counts, helper{Memory: p.element(s.Counts, atom("at")), Subgroups: p.crossesLanes})
		p.define(s.Dst, p.call(rank, p.expr(s.Index), number(int64(s.Bits))).text)
	case *kir.Claim:
		claim := p.arrayHelper("claim", s.Tags, helper{Memory: p.element(s.Tags, atom("at"))})
		p.define(s.Dst, p.call(claim, p.expr(s.Index), p.expr(s.Tag), number(kir.Unclaimed)).text)
	case *kir.Shuffle:
		p.define(s.Dst, p.function("shuffle", s.Value.Type, p.expr(s.Value), p.expr(s.Lane)).text)
	case *kir.SubgroupReduce:
		p.unpack(s.Dst, s.Combiner, p.collective("butterfly", s.Combiner, s.Values, number(1), atom("SUBGROUP_SIZE")))
	case *kir.LoadWords:
		p.loadWords(s)
	case *kir.Funnel:
		p.cutWords(s)
	case *kir.Pack:
		p.packFactors(s)
	default:
		if !p.matrixStmt(stmt) && !p.elementStmt(stmt) {
			p.failf("a shader has no statement like %T", stmt)
		}
	}
}

func (p *printer) define(v *ir.Var, value string) {
	p.line("%s %s = %s;", p.typeName(v.Type), p.declare(v), value)
}

// qualified returns the type of a variable that takes the given values.
func (p *printer) qualified(t ir.Type, values ...*ir.Expr) string {
	if slices.ContainsFunc(values, hasRounding) {
		return "precise " + p.typeName(t)
	}
	return p.typeName(t)
}

func (p *printer) loop(s *kir.For) {
	for _, c := range s.Carries {
		p.carried[c.Var] = true
		init := p.preciseExpr(c.Init)
		p.line("%s %s = %s;", p.qualified(c.Var.Type, c.Init, c.Next), p.declare(c.Var), init)
	}
	lo, hi, step, index := p.expr(s.Lo), p.expr(s.Hi), "++", p.declare(s.Index)
	if !s.Step.IsInt(1) {
		step = " += " + p.expr(s.Step).text
	}
	hint := ""
	if s.Unroll == kir.Rolled {
		hint, p.hints = "[[dont_unroll]] ", true
	} else if s.Unroll != kir.NotUnrolled {
		hint, p.hints = "[[unroll]] ", true
	}
	if s.Unroll == kir.OnHardware {
		lo = p.call("k_start")
	}
	p.line("%sfor (%s %s = %s; %s; %s%s) {", hint, p.typeName(s.Index.Type), index, lo.text, infix(atom(index), "<", hi).text, index, step)
	p.depth++
	p.block(s.Body)
	p.advance(s.Carries)
	p.depth--
	p.line("}")
	for _, c := range s.Carries {
		if c.Out != nil {
			p.vars[c.Out] = p.vars[c.Var]
		}
	}
}

// advance gives all carried variables their next values at once. One that a later value reads has to wait.
func (p *printer) advance(carries []kir.Carry) {
	var waiting []string
	for i, c := range carries {
		name, next := p.vars[c.Var], p.preciseExpr(c.Next)
		if slices.ContainsFunc(carries[i+1:], func(later kir.Carry) bool { return later.Next.Uses(c.Var) }) {
			held := p.name("next " + c.Var.Name)
			p.line("%s %s = %s;", p.qualified(c.Var.Type, c.Next), held, next)
			waiting = append(waiting, name+" = "+held)
		} else if next != name {
			p.line("%s = %s;", name, next)
		}
	}
	for _, assignment := range waiting {
		p.line("%s;", assignment)
	}
}

func (p *printer) branch(s *kir.If) {
	cond := p.expr(s.Cond)
	for _, m := range s.Merges {
		p.line("%s %s;", p.qualified(m.Out.Type, m.Then, m.Else), p.declare(m.Out))
	}
	side := func(block kir.Block, value func(kir.Merge) *ir.Expr) {
		p.depth++
		p.block(block)
		for _, m := range s.Merges {
			p.line("%s = %s;", p.vars[m.Out], p.preciseExpr(value(m)))
		}
		p.depth--
	}
	p.line("if (%s) {", cond.text)
	side(s.Then, func(m kir.Merge) *ir.Expr { return m.Then })
	if len(s.Else) > 0 || len(s.Merges) > 0 {
		p.line("} else {")
		side(s.Else, func(m kir.Merge) *ir.Expr { return m.Else })
	}
	p.line("}")
}

// survey finds what must be known before anything is printed: how each array is held, and whether subgroups are used.
func (p *printer) survey() {
	p.arrays = map[*kir.Memory]*array{}
	for _, m := range p.kernel.Bindings {
		p.arrays[m] = &array{}
	}
	for _, m := range p.kernel.Shared {
		p.arrays[m] = &array{shared: true}
	}
	for _, m := range p.kernel.Registers {
		p.arrays[m] = &array{inRegisters: true}
	}
	p.surveyBlock(p.kernel.Body)
	p.surveyRegisters()
	if p.crossesLanes {
		p.require(plan.Subgroups, "an operation across a subgroup")
	}
}

func (p *printer) surveyBlock(block kir.Block) {
	for _, stmt := range block {
		switch s := stmt.(type) {
		case *kir.Load:
			p.array(s.From).hasQuads = p.array(s.From).hasQuads || len(s.Dst) == 4
		case *kir.Store:
			p.array(s.To).hasQuads = p.array(s.To).hasQuads || len(s.Values) == 4
		case *kir.Atomic:
			p.surveyAtomic(s)
		case *kir.For:
			p.surveyBlock(s.Body)
		case *kir.EachElement:
			p.surveyBlock(s.Body)
		case *kir.If:
			p.surveyBlock(s.Then)
			p.surveyBlock(s.Else)
		case *kir.GroupReduce, *kir.GroupScan, *kir.Rank:
			p.crossesLanes = p.crossesLanes || p.kernel.Allows&plan.Subgroups != 0
		case *kir.Shuffle, *kir.SubgroupReduce, *kir.MatrixMulAdd:
			p.crossesLanes = true
		}
	}
}

// greatest returns a balanced tree of GLSL's own max.
func (p *printer) greatest(values []*ir.Expr) code {
	if len(values) == 1 {
		return p.expr(values[0])
	}
	return p.call("max", p.greatest(values[:len(values)/2]), p.greatest(values[len(values)/2:]))
}
