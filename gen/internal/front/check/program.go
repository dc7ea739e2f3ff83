package check

import (
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A rule is checked when a program first reaches it, since the programs' order, not the file's,
// says which assignment to an undeclared temp is the first.
type rule struct {
	decl    syntax.Rule
	checked *ir.Rule
	effects effects
}

// programs checks the programs and the rules, and lists the buffers that those brought about.
func (c *checker) programs() {
	all := syntax.Program{Name: syntax.Name{At: c.file.Source.Pos(0), Text: "run"}}
	for _, decl := range c.file.Rules {
		c.rules[decl.Name.Text] = &rule{decl: decl}
		all.Steps = append(all.Steps, &decl.Name)
	}
	if len(c.file.Programs) == 0 {
		c.file.Programs = []syntax.Program{all}
	}
	for _, decl := range c.file.Programs {
		c.program = decl.Name.Text
		r := &run{checker: c}
		c.spec.Programs = append(c.spec.Programs, &ir.Program{
			Name: decl.Name.Text, Pos: c.position(decl.Name.At), Steps: r.steps(decl.Steps),
			Promised: decl.PromisePos.IsValid(), Dispatches: decl.Dispatches, PromisePos: c.position(decl.PromisePos),
		})
	}
	c.program = ""
	for _, decl := range c.file.Rules {
		c.spec.Rules = append(c.spec.Rules, c.rule(c.rules[decl.Name.Text]))
	}
	for _, sym := range c.ordered {
		if sym.kind == kindTemp && sym.buffer != nil {
			c.spec.Buffers = append(c.spec.Buffers, sym.buffer)
		}
	}
	for _, sym := range c.ordered {
		for t := plan.Bool; sym.table != nil && t <= plan.F64; t++ {
			if b := sym.table.buffers[t]; b != nil {
				c.spec.Buffers = append(c.spec.Buffers, b)
			}
		}
	}
}

func (c *checker) rule(r *rule) *ir.Rule {
	if r.checked != nil {
		return r.checked
	}
	decl := r.decl
	r.checked = &ir.Rule{Name: decl.Name.Text, Pos: c.position(decl.Name.At), Workgroup: decl.Workgroup, NoFuse: decl.NoFuse}
	for _, decl := range decl.Stmts {
		c.sites = map[*ir.Expr]token.Pos{}
		before := len(c.errs)
		if stmt := c.statement(decl); stmt != nil && len(c.errs) == before && !c.stopped {
			r.checked.Stmts = append(r.checked.Stmts, stmt)
			roots, pos := append([]*ir.Expr{stmt.Value, stmt.Cond}, stmt.Subs...), decl.Target.At
			for _, span := range stmt.Ranges {
				roots = append(roots, span.Lo, span.Hi)
			}
			c.addReads(&r.effects, pos, roots...)
			c.checkSparse(pos, roots...)
			c.checkRangeDivisors(r.checked.Name, pos, stmt)
			c.checkBounds("rule "+r.checked.Name, pos, stmt)
		}
		r.effects.addWrite(c.symbols[decl.Target.Text], decl)
	}
	return r.checked
}

// A run follows one program's steps in order.
type run struct {
	*checker
	passes []*symbol
}

func (r *run) steps(list []syntax.Step) []ir.Step {
	var steps []ir.Step
	for _, step := range list {
		switch step := step.(type) {
		case *syntax.Name:
			if found := r.rules[step.Text]; found != nil {
				steps = append(steps, r.rule(found))
				r.follow(&found.effects, step.At)
			} else {
				r.unknownRule(step)
			}
		case *syntax.Loop:
			steps = append(steps, r.loop(step))
		}
	}
	return steps
}

func (r *run) unknownRule(name *syntax.Name) {
	if r.partial = true; r.stopped {
		return
	}
	if slices.ContainsFunc(r.file.Programs, func(p syntax.Program) bool { return p.Name.Text == name.Text }) {
		r.errorf(name.At, "%s is a program, and a step must be a rule or a loop", name.Text)
		return
	}
	var known []string
	for _, decl := range r.file.Rules {
		known = append(known, decl.Name.Text)
	}
	r.errorf(name.At, "unknown rule %s%s", name.Text, diag.Suggest(name.Text, known))
}

func (r *run) loop(decl *syntax.Loop) *ir.Loop {
	loop := &ir.Loop{Pos: r.position(decl.At), Count: r.count(decl.Count)}
	if decl.As != nil {
		if sym := r.symbols[decl.As.Text]; sym.kind == kindPass && sym.value.valid() {
			loop.Pass = sym.value.expr.Pass
			r.passes = append(r.passes, sym)
			defer func() { r.passes = r.passes[:len(r.passes)-1] }()
		}
	}
	loop.While = r.loopCondition(decl.While, "while")
	loop.Steps = r.steps(decl.Steps)
	loop.Until = r.loopCondition(decl.Until, "until")
	return loop
}

func (r *run) count(e syntax.Expr) *ir.Expr {
	v := r.value(e)
	count := r.wantInteger(v, "repeat")
	if count == nil {
		return nil
	}
	f := r.canonical(count)
	switch {
	case v.isArray() || !f.expr.OnHost() || f.expr.Has&ir.HasPass != 0:
		r.errorf(e.Pos(), "repeat must be an integer expression of dims and params; to stop on what a buffer holds, add while or until")
	case f.trouble != "" && count.OfDims():
		r.errorf(e.Pos(), "repeat %s", f.trouble)
	default:
		r.checkDivisors(f.expr, e.Pos(), "the repeat of a loop in program "+r.program)
	}
	return f.expr
}

func (r *run) loopCondition(e syntax.Expr, key string) *ir.Expr {
	if e == nil {
		return nil
	}
	defer r.enter(&frame{scopes: []scope{{}}})()
	r.sites = map[*ir.Expr]token.Pos{}
	v := r.value(e)
	if v.isArray() {
		v = r.errorf(e.Pos(), "%s must be a scalar bool, not an array of shape %s; reduce it with any(...) or all(...)", key, formatShape(v.shape))
	}
	cond := r.want(v, plan.Bool, key)
	if cond != nil && !r.stopped {
		var reads effects
		r.addReads(&reads, e.Pos(), cond)
		r.follow(&reads, e.Pos())
		r.checkSparse(e.Pos(), cond)
		r.checkBounds("the "+key+" of a loop in program "+r.program, e.Pos(), &ir.Stmt{Value: cond, Cond: r.exprs.Bool(true)})
	}
	return cond
}
