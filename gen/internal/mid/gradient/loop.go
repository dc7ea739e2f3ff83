package gradient

import (
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// loop sweeps a loop or an if. rest has the trace before it, which it may finish.
func (s *sweep) loop(e entry, rest []entry) {
	varied, written := e.exit, e.writes()
	if e.earlier != nil {
		varied = e.varied
	}
	assignsArgument := func() bool {
		return slices.ContainsFunc(s.args, func(arg *ir.Buffer) bool { return written[arg] && s.pending.has(slices.Index(s.args, arg)) })
	}
	if e.earlier != nil || assignsArgument() {
		s.resolveUnreached(varied)
	}
	active := slices.ContainsFunc(inOrder(s.live), func(b *ir.Buffer) bool { return written[b] && varied[b].meets(s.pending) })
	switch {
	case !active && !assignsArgument():
		maps.DeleteFunc(s.live, func(b *ir.Buffer, _ *ir.Expr) bool { return written[b] })
	case e.earlier == nil && !e.loop.Branch && (e.loop.While != nil || e.loop.Until != nil):
		s.errorf("grad cannot go through a loop with while or until, whose passes are not known before it starts; give it only a repeat%s", loopNote(e.loop))
	case assignsArgument():
		s.lastPass(e, rest)
	case e.runsOnce():
		s.branch(e)
	default:
		s.passes(e)
	}
	s.passed(e.node)
}

// count returns the number of passes of a loop that are in the trace.
func (s *sweep) count(e entry) *ir.Expr {
	if e.earlier != nil {
		return e.earlier
	}
	return s.passCount(s.replace(e.loop.Count, e.passes))
}

// ran returns whether the trace has a pass of a loop.
func (s *sweep) ran(e entry) *ir.Expr {
	ran := s.lt(s.Int(0), s.count(e))
	if !e.loop.Branch || e.loop.While == nil {
		return ran
	}
	// The if tests the saved condition too, since another kernel might round it otherwise.
	loop, holds := *e.loop, s.temp(s.loss, "if", plan.Bool, nil)
	e.before = append(e.before, leaf(forwardRule(e.node, s.rule), s.fillWith(holds, loop.While)))
	loop.While = s.Load(holds)
	e.loop = &loop
	return s.And(ran, loop.While)
}

// lastPass finishes the sweep at a loop that assigns a pending argument. If the loop has run, the way starts in its last pass.
func (s *sweep) lastPass(e entry, rest []entry) {
	last := s.Plus(s.count(e), -1)
	before, body := entry{node: e.node, passes: e.passes, earlier: last}, e.body
	if e.earlier != nil {
		before.lost, body = true, e.tail
	}
	trace := slices.Clip(rest)
	if !e.runsOnce() {
		trace = append(trace, before)
	}
	trace = append(trace, entries(body, e.passes.with(s.Pass(e.loop.Pass), last))...)
	ran := s.ran(e)
	s.alternative(ran, trace)
	s.alternative(s.Not(ran), rest)
	s.pending = argSet{}
}

// alternative adds the rest of the backward pass for the runs in which cond holds.
func (s *sweep) alternative(cond *ir.Expr, trace []entry) {
	if !cond.IsBool(false) {
		fork := s.fork()
		fork.finish(trace)
		s.out = append(s.out, s.when(cond, fork.out)...)
	}
}

// branch sweeps a loop of at most one pass.
func (s *sweep) branch(e entry) {
	inner := s.fork()
	inner.through(entries(e.body, e.passes.with(s.Pass(e.loop.Pass), s.Int(0))))
	// Either way, the same adjoints are live afterwards.
	for _, b := range inOrder(inner.live) {
		s.open(b)
	}
	for _, b := range inOrder(s.live) {
		inner.open(b)
		s.open(b)
	}
	s.out = append(s.out, s.when(s.ran(e), inner.out)...)
}

// passes sweeps the passes of a loop from the last to the first. Each computes again, from the state with which it started,
// what its backward pass reads.
func (s *sweep) passes(e entry) {
	stable := set{}
	if e.earlier == nil {
		stable = s.histories(e.node)
	}
	body, backward := s.onePass(e, stable)
	r := s.newReplay(e, stable)
	backward = append(r.needed(body, backward), backward...)
	step := func(pass *ir.Expr) []*node { return r.at(pass, backward) }
	if len(r.state) > 0 {
		s.out = append(s.out, r.inReverse(step)...)
		return
	}
	loop := s.repeat(e.loop.Pass.Name, s.count(e))
	loop.body = step(s.reversed(loop))
	s.out = append(s.out, loop)
}

// reversed returns the number of a loop's pass, counted from the other end.
func (x *expander) reversed(n *node) *ir.Expr {
	return x.Sub(x.Plus(n.loop.Count, -1), x.Pass(n.loop.Pass))
}

// onePass returns the body of a loop with its saves, and the backward pass of that. It opens the adjoints that passes hand on.
func (s *sweep) onePass(e entry, stable set) (body, backward []*node) {
	for {
		for b := range s.live {
			s.live[b] = nil
		}
		inner, carried := s.fork(), len(s.live)
		inner.written, inner.stable, inner.later, inner.wanted = set{}, stable, nil, inOrder(s.live)
		body = clone(e.body)
		inner.through(entries(body, nil))
		for _, b := range inOrder(inner.live) {
			s.open(b)
		}
		if len(s.live) == carried || s.failed() {
			for _, b := range inOrder(s.live) {
				inner.open(b)
			}
			return s.settle(body), inner.out
		}
	}
}

// histories returns the buffers that a loop extends by a row in each pass, and reads only up to that row. Their last
// values serve all passes, so they need no checkpoints.
//
//	h[pass + 1, i] = tanh(h[pass, i])
func (x *expander) histories(loop *node) set {
	found, pass := set{}, x.Pass(loop.loop.Pass)
	for at, n := range loop.body {
		if len(n.stmts) != 1 || len(n.stmts[0].Subs) == 0 {
			continue
		}
		stmt := n.stmts[0]
		// behind reports whether an access is at least so many rows before the one that is written.
		behind := func(row *ir.Expr, rows int64) bool {
			gap, constant := x.Poly(stmt.Subs[0]).Sub(x.Poly(row)).Const()
			return row.Type == plan.I32 && stmt.Subs[0].Type == plan.I32 && constant && gap >= rows
		}
		ok := stmt.Op == ir.OpInvalid && stmt.Along == nil && behind(pass, math.MinInt32) && edgeOf(stmt.Target, 0) <= ir.EdgeConstant
		for i, other := range loop.body {
			ok = ok && (i == at || !other.writes()[stmt.Target]) && !slices.ContainsFunc(other.loads(), func(load *ir.Expr) bool {
				return load.Buffer == stmt.Target && !behind(load.Args[0], 1) && (i <= at || !behind(load.Args[0], 0))
			})
		}
		if ok {
			found[stmt.Target] = true
		}
	}
	return found
}

func edgeOf(b *ir.Buffer, axis int) ir.Edge {
	if b.Boundary == nil {
		return ir.EdgeFault
	}
	return b.Boundary[axis].Edge
}
