package gradient

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// A step is the backward pass of statements that run at once.
type step struct {
	*sweep
	entry entry
	// stmts read the buffers that hold their operands in the backward pass. originals has what each of those stands for.
	stmts     []*ir.Stmt
	originals map[*ir.Buffer]*ir.Buffer
	// uses has the contributions to the adjoints of the operands.
	uses []use
	// reruns has the copies of a recurrence's targets: see stored.
	reruns map[*ir.Buffer]*ir.Buffer
}

// differentiate adds the backward pass of statements that are active and in normal form.
func (s *sweep) differentiate(e entry) {
	t := &step{sweep: s, entry: e, originals: map[*ir.Buffer]*ir.Buffer{}}
	r := s.renaming(e.passes)
	r.buffer = t.before
	t.stmts = r.statements(s.stopShifts(e.node))
	for i, stmt := range t.stmts {
		stmt.Target = e.stmts[i].Target
	}
	switch along := t.stmts[0].Along; {
	case along == nil:
		t.assignments(t.stmts)
	case along.Kind.IsRecurrence():
		t.assignments(t.recurrence())
	default:
		t.rows(along.Kind)
	}
}

// before returns the buffer that holds what b did before the statements.
func (t *step) before(b *ir.Buffer) *ir.Buffer {
	saved := t.valueBefore(t.entry.node, b)
	t.originals[saved] = b
	return saved
}

// original returns the buffer or the param's stand-in that e reads, if that is varied. Otherwise it returns nil.
func (t *step) original(e *ir.Expr) *ir.Buffer {
	b := t.params[e.Param]
	if e.Op == ir.OpLoad {
		b = t.originals[e.Buffer]
	}
	if !t.entry.varied[b].meets(t.pending) {
		return nil
	}
	return b
}

// newChain returns one that ends at the varied operands, and notes their contributions.
func (t *step) newChain() *chain {
	return t.chainTo(func(e *ir.Expr) bool { return t.original(e) != nil }, func(u use) { t.uses = append(t.uses, u) })
}

// An assignment is a statement in the indexes of a domain.
type assignment struct {
	domain
	target      *ir.Buffer
	op          ir.Op
	subs        []*ir.Expr
	value, cond *ir.Expr
	// old is the target's element before it.
	old       *ir.Expr
	injective bool
}

func (t *step) newAssignment(stmt *ir.Stmt) *assignment {
	ranges, at := t.rebase(stmt.Ranges)
	a := &assignment{target: stmt.Target, op: stmt.Op, subs: at.All(stmt.Subs), value: at.Apply(stmt.Value), cond: at.Apply(stmt.Cond)}
	a.domain = domain{ranges: ranges, guard: analysis.Conjuncts(a.cond), points: ranges, serves: stmt.Target}
	a.guard = slices.DeleteFunc(a.guard, func(cond *ir.Expr) bool { return cond.IsBool(true) })
	a.old, a.injective = t.Table.Load(t.before(stmt.Target), a.subs...), t.isInjective(a.subs, ranges)
	if a.op != ir.OpInvalid && a.injective && (a.op != ir.OpAdd && a.op != ir.OpSub || t.readsVaried(a.value, a.target)) {
		a.op, a.value = ir.OpInvalid, t.Apply(a.op, a.old, a.value)
	}
	return a
}

func (t *step) readsVaried(value *ir.Expr, b *ir.Buffer) bool {
	return slices.ContainsFunc(analysis.Loads(value), func(load *ir.Expr) bool { return t.original(load) == b })
}

// like returns a statement at the points of a.
func (a *assignment) like(pos ir.Pos, target *ir.Buffer, op ir.Op, value *ir.Expr) *ir.Stmt {
	return &ir.Stmt{Pos: pos, Target: target, Subs: a.subs, Op: op, Value: value, Ranges: a.ranges, Cond: a.cond}
}

// assignments adds the backward pass of a parallel assignment.
func (t *step) assignments(stmts []*ir.Stmt) {
	targets := t.entry.writes()
	var list []*assignment
	for _, stmt := range stmts {
		if t.isLive(stmt.Target) {
			list = append(list, t.newAssignment(stmt))
		}
	}
	// The adjoints of the targets change before the contributions to them are made.
	own := slices.ContainsFunc(list, func(a *assignment) bool {
		return slices.ContainsFunc(inOrder(targets), func(b *ir.Buffer) bool { return t.readsVaried(a.value, b) })
	})
	var passOn []func()
	for _, a := range list {
		passOn = append(passOn, t.assignment(a, t.seed(a, own)))
	}
	toTargets, toOthers := divide(t.uses, func(u use) bool { return targets[t.original(u.leaf)] })
	t.contribute(toOthers)
	for i, a := range list {
		if t.entry.varied[a.target].meets(t.pending) {
			passOn[i]()
		} else {
			delete(t.live, a.target)
		}
	}
	t.contribute(toTargets)
}

// seed returns the adjoint of the element that a writes. If lasting, it outlives changes to the target's adjoint.
func (t *step) seed(a *assignment, lasting bool) *ir.Expr {
	adjoint := t.adjoint(a.target)
	switch constant := t.live[a.target]; {
	case constant != nil:
		return constant
	case !lasting:
	case isStorable(a.ranges) && len(a.ranges) < len(a.subs):
		copied := t.table(a.target, "seed", a.ranges, t.Load(adjoint, a.subs...))
		t.emit(copied)
		return t.element(copied)
	default:
		copied := t.twin(adjoint, "seed")
		t.emit(t.copyInto(copied, adjoint))
		adjoint = copied
	}
	return t.Load(adjoint, a.subs...)
}

// assignment collects the contributions of a's value. It returns what turns the target's adjoint into that of its old value.
func (t *step) assignment(a *assignment, seed *ir.Expr) (passOn func()) {
	c := t.newChain()
	switch a.op {
	case ir.OpAdd:
		c.from(a.value, a.domain, seed)
	case ir.OpSub:
		c.from(a.value, a.domain, t.neg(seed))
	case ir.OpMul:
		return t.product(a, c, seed)
	case ir.OpMin, ir.OpMax:
		return t.contest(a, c, seed)
	default:
		if !a.injective {
			t.refuseCollisions(a)
		} else if a.target.Type == a.value.Type && t.stmts[0].Along == nil && a.value.Op.Cost() > 1 && !t.askedLater[a.target] {
			c.results = images{a.value: t.Table.Load(t.valueAfter(t.entry.node, a.target), a.subs...)}
		}
		c.from(a.value, a.domain, seed)
		return func() { t.overwritten(a) }
	}
	return func() {}
}

// overwritten clears the adjoint of the elements that a assigns.
func (t *step) overwritten(a *assignment) {
	if t.entry.stmts[0].Along == nil && spans(t.entry.stmts[0]) && a.cond.IsBool(true) {
		delete(t.live, a.target)
		return
	}
	t.emit(a.like(t.pos, t.open(a.target), ir.OpInvalid, t.Zero(a.value.Type)))
}

// refuseCollisions has the run fail if two points of an = hit one element, since either might have been stored.
func (t *step) refuseCollisions(a *assignment) {
	hits, verdict := t.temp(a.target, "hits", plan.I32, a.target.Shape), t.temp(a.target, "collides", plan.Bool, nil)
	t.emit(t.fillWith(hits, t.Int(0)))
	t.emit(a.like(t.pos, hits, ir.OpAdd, t.Int(1)))
	collides := t.lt(t.Int(1), t.Load(hits))
	if elements := t.over(hits.Shape); len(elements) > 0 {
		collides = t.Reduce(ir.Any, t.lt(t.Int(1), t.Load(hits, t.Vars(elements)...)), t.Bool(true), elements...)
	}
	verdict.Observed = true
	check := t.Intern(ir.Expr{Op: ir.OpCollides, Type: plan.Bool, Args: []*ir.Expr{collides}, Buffer: a.target})
	t.out = append(t.out, leaf(&ir.Rule{Name: t.entry.rule.Name, Pos: t.entry.rule.Pos, Backward: true}, t.fillWith(verdict, check)))
}

// accumulated returns a new buffer that starts as a function of the target's old elements, and then takes in value as a does.
func (t *step) accumulated(a *assignment, word string, start func(old *ir.Expr) *ir.Expr, op ir.Op, value *ir.Expr) *ir.Buffer {
	b := t.temp(a.target, word, value.Type, a.target.Shape)
	t.emit(t.fill(b, func(subs []*ir.Expr) *ir.Expr { return start(t.Load(a.old.Buffer, subs...)) }))
	t.emit(a.like(t.pos, b, op, value))
	return b
}

// scale returns what changes each element of the adjoint of a's target.
func (t *step) scale(a *assignment, change func(adjoint *ir.Expr, subs []*ir.Expr) *ir.Expr) func() {
	return func() {
		adjoint := t.open(a.target)
		t.emit(t.fill(adjoint, func(subs []*ir.Expr) *ir.Expr { return change(t.Load(adjoint, subs...), subs) }))
	}
}

// product is assignment for a scatter with *=.
func (t *step) product(a *assignment, c *chain, seed *ir.Expr) (passOn func()) {
	isZero := func(v *ir.Expr) *ir.Expr { return t.Convert(plan.I32, t.isZero(v)) }
	zeros, rest := t.accumulated(a, "zeros", isZero, ir.OpAdd, isZero(a.value)), t.accumulated(a, "product", t.oneIfZero, ir.OpMul, t.oneIfZero(a.value))
	var nought *ir.Buffer
	if len(t.askedLater) > 0 {
		nought = t.accumulated(a, "nought", t.ifZero, ir.OpAdd, t.ifZero(a.value))
	}
	others := func(factor *ir.Expr, subs []*ir.Expr) *ir.Expr {
		zeros, rest := t.Load(zeros, subs...), t.Load(rest, subs...)
		product := t.where([]*ir.Expr{t.Eq(zeros, isZero(factor))}, t.div(rest, t.oneIfZero(factor)))
		if nought == nil {
			return product
		}
		return t.Add(product, t.besideZero(factor, rest, zeros, t.Load(nought, subs...)))
	}
	a.seed = seed
	c.pull(a.value, a.domain, t.Mul(seed, others(a.value, a.subs)))
	return t.scale(a, func(adjoint *ir.Expr, subs []*ir.Expr) *ir.Expr {
		return t.Mul(adjoint, others(t.Load(a.old.Buffer, subs...), subs))
	})
}

func (x *expander) oneIfZero(v *ir.Expr) *ir.Expr { return x.Select(x.isZero(v), x.constant(v, 1), v) }

// contest is assignment for a scatter with min= or max=. It credits the first point that has the result, or else the old value.
func (t *step) contest(a *assignment, c *chain, seed *ir.Expr) (passOn func()) {
	value, nobody := a.value, t.Int(math.MaxInt32)
	if isStorable(a.ranges) && value.Op != ir.OpLoad {
		// Two kernels that computed the value might round it differently, and find no winner.
		stored := t.table(a.target, "entry", a.ranges, t.where(a.guard, value))
		t.out = append(t.out, leaf(&ir.Rule{Name: t.into.Name, Pos: t.into.Pos, Backward: true, NoFuse: true}, stored))
		value = t.element(stored)
	}
	best := t.accumulated(a, "best", func(old *ir.Expr) *ir.Expr { return old }, a.op, value)
	point := t.Flatten(t.Vars(a.ranges), ir.Extents(a.ranges))
	winner := t.accumulated(a, "winner", func(*ir.Expr) *ir.Expr { return nobody }, ir.OpMin, t.Select(t.Eq(value, t.Load(best, a.subs...)), point, nobody))
	c.from(a.value, a.under(t.Eq(t.Load(winner, a.subs...), point)), seed)
	return t.scale(a, func(adjoint *ir.Expr, subs []*ir.Expr) *ir.Expr {
		return t.where([]*ir.Expr{t.Eq(t.Load(winner, subs...), nobody)}, adjoint)
	})
}
