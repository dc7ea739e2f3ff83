package gradient

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
)

// An entry is one item of a trace, which is what has run before a grad.
type entry struct {
	*node
	// passes has the values that the pass numbers had, of the loops that have since gone on.
	passes images
	// earlier is set if the entry is only so many first passes of its loop, and the trace goes on inside the next.
	// If that one has reached the grad, tail has what follows it in a pass.
	earlier *ir.Expr
	tail    []*node
	// lost says that the trace cannot be followed further through the loop.
	lost bool
}

func entries(nodes []*node, passes images) []entry {
	list := make([]entry, len(nodes))
	for i, n := range nodes {
		list[i] = entry{node: n, passes: passes}
	}
	return list
}

// A sweep goes back through a trace, and collects the statements of a backward pass.
type sweep struct {
	*expander
	*request
	// pending has the arguments whose last assignment has not been reached.
	pending argSet
	// live has the buffers whose adjoints may not be 0, with the constant that each is, or nil.
	live map[*ir.Buffer]*ir.Expr
	// written has the buffers that change between this point and the backward pass. Those in stable only gain elements.
	written, stable set
	// later has the nodes that have been swept, and wanted the buffers that were live before any was.
	later  []*node
	wanted []*ir.Buffer

	// target is that of the statement in hand, and into the rule of those that are added to out.
	target *ir.Buffer
	into   *ir.Rule
	out    []*node
}

func (x *expander) newSweep(r *request) *sweep {
	s := &sweep{expander: x, request: r, written: set{}, wanted: []*ir.Buffer{r.loss}, into: x.backwardOf(r.rule)}
	for i := range r.args {
		s.pending = s.pending.with(i)
	}
	one := x.Float(r.loss.Type.Value(), 1)
	s.live = map[*ir.Buffer]*ir.Expr{r.loss: one}
	s.emit(x.fillWith(s.adjoint(r.loss), one))
	return s
}

// fork returns a sweep that goes on from the same point, with no statements yet.
func (s *sweep) fork() *sweep {
	fork := *s
	fork.live, fork.written, fork.later, fork.out = maps.Clone(s.live), maps.Clone(s.written), slices.Clip(s.later), nil
	return &fork
}

// emit adds statements that run at once.
func (s *sweep) emit(stmts ...*ir.Stmt) {
	s.spend(1)
	s.out = append(s.out, leaf(s.into, stmts...))
}

func (s *sweep) adjoint(b *ir.Buffer) *ir.Buffer {
	if s.adjoints[b] == nil {
		s.adjoints[b] = s.temp(b, "grad", b.Type.Value(), b.Shape)
	}
	return s.adjoints[b]
}

func (s *sweep) isLive(b *ir.Buffer) bool { _, live := s.live[b]; return live }

// open readies the adjoint of b for statements that change it, and returns it.
func (s *sweep) open(b *ir.Buffer) *ir.Buffer {
	if !s.isLive(b) {
		s.emit(s.fillWith(s.adjoint(b), s.Zero(b.Type.Value())))
	}
	s.live[b] = nil
	return s.adjoint(b)
}

// finish sweeps a trace that starts where the run does.
func (s *sweep) finish(trace []entry) {
	s.through(trace)
	s.resolve(func(int) bool { return true })
}

// through sweeps a trace, as far as the pending arguments reach.
func (s *sweep) through(trace []entry) {
	for i, e := range slices.Backward(trace) {
		switch {
		case s.pending.isEmpty() || !s.spend(1):
			return
		case e.lost:
			s.errorf("grad cannot tell which pass of this loop last assigned %s, and the loss may come from an earlier one; "+
				"compute the loss after that assignment, or put stopgrad around the gradients that the loop applies%s", s.firstPending(e.writes()).Name, loopNote(e.loop))
		case e.loop != nil:
			s.loop(e, trace[:i])
		default:
			s.statements(e)
		}
	}
}

// firstPending returns a pending argument: one of those preferred, if there is any.
func (s *sweep) firstPending(preferred set) *ir.Buffer {
	pending, _ := divide(s.args, func(arg *ir.Buffer) bool { return s.pending.has(slices.Index(s.args, arg)) })
	return pending[max(slices.IndexFunc(pending, func(arg *ir.Buffer) bool { return preferred[arg] }), 0)]
}

// resolve stores the results for the pending arguments that are done.
func (s *sweep) resolve(done func(arg int) bool) {
	s.into = s.backwardOf(s.rule)
	for i, arg := range s.args {
		if !s.pending.has(i) || !done(i) {
			continue
		}
		s.pending = s.pending.without(i)
		for _, result := range s.results[i] {
			if s.isLive(arg) {
				s.emit(s.copyInto(result, s.adjoint(arg)))
			} else {
				s.emit(s.fillWith(result, s.Zero(result.Type)))
			}
		}
	}
}

// resolveUnreached resolves the arguments that no other adjoint can flow to any more.
func (s *sweep) resolveUnreached(varied activity) {
	s.resolve(func(i int) bool {
		return !slices.ContainsFunc(inOrder(s.live), func(b *ir.Buffer) bool { return b != s.args[i] && varied[b].has(i) })
	})
}

// statements sweeps statements that run at once.
func (s *sweep) statements(e entry) {
	targets := e.writes()
	s.resolve(func(i int) bool { return targets[s.args[i]] })
	active := s.isActive(e.node)
	if active && e.parts == nil && !e.isGrad() {
		if e.parts = s.normalise(e.node); e.parts != nil {
			analyser{s.expander, s.args, differentiableUse}.nodes(e.parts, maps.Clone(e.varied), argSet{})
		}
	}
	switch {
	case active && e.isGrad():
		s.refuseOwnGradient(e.node)
	case active && e.parts != nil:
		s.through(entries(e.parts, e.passes))
		return
	case active:
		s.target, s.into = e.stmts[0].Target, s.backwardOf(e.rule)
		s.differentiate(e)
	}
	for target := range targets {
		if !active {
			delete(s.live, target)
		}
	}
	s.passed(e.node)
}

// passed notes that the sweep has gone back through n.
func (s *sweep) passed(n *node) {
	n.addWrites(s.written)
	s.later = append(s.later, n)
}

// isActive reports whether statements lie on the way from a pending argument to the loss.
func (s *sweep) isActive(n *node) bool {
	useful, varied := false, analyser{s.expander, s.args, differentiableUse}.reads(n.varied, n.operands()...)
	for _, stmt := range n.stmts {
		if useful = useful || s.isLive(stmt.Target); !covers(stmt) {
			varied = varied.union(n.varied[stmt.Target])
		}
	}
	return useful && varied.meets(s.pending)
}

func (s *sweep) refuseOwnGradient(n *node) {
	s.errorf("the loss depends on %s through the gradients of earlier passes, which grad cannot go through; put stopgrad around those%s",
		s.firstPending(nil).Name, diag.Note(n.stmts[0].Pos, "one is taken here"))
}

// valueBefore returns a buffer that holds, in the backward pass, what b did before n.
func (s *sweep) valueBefore(n *node, b *ir.Buffer) *ir.Buffer {
	if s.stable[b] || !s.written[b] && !n.writes()[b] {
		return b
	}
	return s.save(&n.before, n, b)
}

// valueAfter returns a buffer that holds, in the backward pass, what b did after n.
func (s *sweep) valueAfter(n *node, b *ir.Buffer) *ir.Buffer {
	if s.stable[b] || !s.written[b] {
		return b
	}
	return s.save(&n.after, n, b)
}

// save returns the copy of b that one of saves makes, which is added if there is none.
func (s *sweep) save(saves *[]*node, beside *node, b *ir.Buffer) *ir.Buffer {
	for _, n := range *saves {
		if stmt := n.stmts[0]; stmt.Along == nil && stmt.Value.Buffer == b && len(stmt.Target.Shape) == len(b.Shape) {
			return stmt.Target
		}
	}
	saved := s.twin(b, "saved")
	*saves = append(*saves, leaf(forwardRule(beside, s.rule), s.copyInto(saved, b)))
	return saved
}

// forwardRule returns the rule for the statements that are added beside n: its first, or else other.
func forwardRule(n *node, other *ir.Rule) (rule *ir.Rule) {
	n.walk(func(n *node) { rule = cmp.Or(rule, n.rule) })
	return cmp.Or(rule, other)
}

func loopNote(loop *ir.Loop) string { return diag.Note(loop.Pos, "the loop is here") }
