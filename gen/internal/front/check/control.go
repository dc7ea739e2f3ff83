package check

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

func (r *run) loop(decl *syntax.Loop) *ir.Loop {
	loop := &ir.Loop{Pos: r.position(decl.At), Count: r.count(decl.Count)}
	if decl.As != nil {
		if sym := r.symbols[decl.As.Text]; sym.kind == kindPass && sym.value.valid() {
			loop.Pass = sym.value.expr.Pass
			r.passes = append(r.passes, sym)
			defer func() { r.passes = r.passes[:len(r.passes)-1] }()
		}
	}
	while, before := r.stepCondition(decl.While, "while")
	steps := r.steps(decl.Steps)
	until, after := r.stepCondition(decl.Until, "until")
	loop.While, loop.Steps, loop.Until = while, slices.Concat(steps, after), until
	if before != nil {
		// The statements of while's calls must run in each pass before it is tested.
		body := &ir.Loop{Pos: loop.Pos, Count: r.exprs.Int(1), While: while, Steps: loop.Steps}
		loop.While, loop.Steps, loop.Until = nil, append(before, body), r.exprs.Apply(ir.OpNot, while)
		if until != nil {
			loop.Until = r.exprs.Apply(ir.OpLogicalOr, loop.Until, until)
		}
	}
	return loop
}

func (r *run) count(e syntax.Expr) (count *ir.Expr) {
	b := r.collect("the repeat of a loop in program "+r.program, func() {
		v := r.value(e)
		given := r.wantInteger(v, "repeat")
		if given == nil {
			return
		}
		f := r.canonical(given)
		switch count = f.expr; {
		case v.isArray() || !count.OnHost():
			r.errorf(e.Pos(), "repeat must be an integer expression of dims, params and the pass numbers of outer loops; to stop on what a buffer holds, add while or until")
		case f.trouble != "" && given.OfDims():
			r.errorf(e.Pos(), "repeat %s", f.trouble)
		default:
			r.checkDivisors(count, e.Pos(), r.block.owner)
			r.addReads(e.Pos(), nil, count)
		}
	})
	r.follow(&b.effects, e.Pos())
	return count
}

// branch returns an if step as a loop of at most one pass, after the steps that its condition needs.
func (r *run) branch(decl *syntax.Branch) []ir.Step {
	cond, before := r.stepCondition(decl.Cond, "if")
	loop := &ir.Loop{Pos: r.position(decl.At), Count: r.exprs.Int(1), While: cond, Branch: true}
	outer := r.reached
	if cond != nil {
		known := r.canonical(cond).expr
		if known.OnHost() {
			loop.Count, loop.While = r.canonical(r.exprs.Apply(ir.OpSelect, known, r.exprs.Int(1), r.exprs.Int(0))).expr, nil
			r.checkDivisors(known, decl.Cond.Pos(), "the condition of an if in program "+r.program)
		}
		r.narrowReached(known)
	}
	loop.Steps = r.steps(decl.Steps)
	r.reached = outer
	return append(before, loop)
}

// narrowReached rules out the dims for which cond is sure to be false.
func (r *run) narrowReached(cond *ir.Expr) {
	switch {
	case !r.spend(r.latest, 1):
	case cond.OfDims():
		r.reached = r.canonical(r.exprs.Apply(ir.OpLogicalAnd, r.reached, cond)).expr
	case cond.Op == ir.OpLogicalAnd || cond.Op == ir.OpAnd:
		r.narrowReached(cond.Args[0])
		r.narrowReached(cond.Args[1])
	}
}

// stepCondition checks the value of a key of a step, which may be absent. If it has calls that need statements,
// those come back as a step, which leaves the condition in a temp.
func (r *run) stepCondition(e syntax.Expr, key string) (cond *ir.Expr, steps []ir.Step) {
	if e == nil {
		return nil, nil
	}
	defer r.enter(&frame{scopes: []scope{{}}})()
	owner := "the " + key + " of a loop in program " + r.program
	if key == "if" {
		owner = "the condition of an if in program " + r.program
	}
	b := r.collect(owner, func() {
		v := r.value(e)
		if v.isArray() {
			v = r.errorf(e.Pos(), "%s must be a scalar bool, not an array of shape %s; reduce it with any(...) or all(...)", key, formatShape(v.shape))
		}
		switch cond = r.want(v, plan.Bool, key); {
		case cond == nil || r.stopped:
		case len(r.block.stmts) > 0 && !cond.OnHost():
			cond = r.copyOf(typed(cond), plan.Bool, key, e.Pos()).expr
		default:
			r.block.stmts = nil
			r.addReads(e.Pos(), nil, cond)
			r.checkSparse(e.Pos(), cond)
			r.checkBounds(owner, e.Pos(), &ir.Stmt{Value: cond, Cond: r.exprs.Bool(true)})
		}
	})
	if len(b.stmts) == 0 || cond == nil {
		r.follow(&b.effects, e.Pos())
		return cond, nil
	}
	calls := &rule{decl: syntax.Rule{Name: syntax.Name{At: e.Pos(), Text: key}}, block: b}
	r.unnamed = append(r.unnamed, calls)
	return cond, []ir.Step{r.step(calls, e.Pos())}
}
