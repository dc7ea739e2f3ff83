package gradient

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// normalise returns nodes that do the same as n and have a better backward pass, or nil if n is in normal form.
func (s *sweep) normalise(n *node) []*node {
	switch along := n.stmts[0].Along; {
	case along == nil:
		return s.hoist(n)
	case !along.Kind.IsRecurrence():
		return nil
	}
	folds, others := divide(n.stmts, isFold)
	first := n.stmts[0]
	ordered := orderedRange(first)
	switch {
	case slices.ContainsFunc(others, func(stmt *ir.Stmt) bool { return !s.hasLags(n, stmt) }):
	case len(folds) == 0:
		return nil
	case ordered.Lo.OfDims() && ordered.Hi.OfDims() && (first.Cond.IsBool(true) || len(others) == 0 && !slices.ContainsFunc(folds, mayLeave)):
		return s.unfold(n, ordered)
	}
	return s.stepByStep(n, ordered)
}

// mayLeave reports whether only its condition may keep a fold inside its target.
func mayLeave(fold *ir.Stmt) bool {
	rows := *fold
	rows.Ranges = slices.DeleteFunc(slices.Clone(fold.Ranges), func(r ir.Range) bool { return r.Index == fold.Along.Index })
	return !spans(&rows)
}

// hoist stores the reductions that a statement evaluates at each of its points, so that the backward pass need not repeat them.
// It does the same for a long loop in a func that reads varied arrays along its way, which becomes a recurrence.
func (s *sweep) hoist(n *node) (parts []*node) {
	stmt := *n.stmts[0]
	if !isStorable(stmt.Ranges) || !stmt.Cond.IsBool(true) {
		return nil
	}
	stored := images{}
	var visit func(e *ir.Expr)
	seen := map[*ir.Expr]bool{}
	visit = func(e *ir.Expr) {
		if seen[e] || e.Has&(ir.HasReduce|ir.HasLoop) == 0 {
			return
		}
		switch seen[e] = true; {
		case e.Op == ir.OpReduce:
			if e != stmt.Value && e.Type.IsFloat() && len(e.Free) == len(stmt.Ranges) {
				table := s.table(stmt.Target, e.Reduction.String(), stmt.Ranges, e)
				parts, stored[e] = append(parts, leaf(n.rule, table)), s.element(table)
			}
		case e.Op == ir.OpLoop:
			if s.readsAlongLoop(n, e) {
				parts = append(parts, s.loopAsFold(n, e, stored)...)
			}
		default:
			for i, arg := range e.Args {
				if !e.Guards(i) {
					visit(arg)
				}
			}
		}
	}
	if visit(stmt.Value); parts == nil {
		return nil
	}
	stmt.Value = s.replace(stmt.Value, stored)
	return append(parts, leaf(n.rule, &stmt))
}

// shortLoop is the length up to which a func's loop is run again for each of its passes, rather than stored.
const shortLoop = 8

func (s *sweep) readsAlongLoop(n *node, e *ir.Expr) bool {
	loop := e.FuncLoop()
	if !loop.While.IsBool(true) || !loop.Range.Lo.OfDims() || !loop.Range.Hi.OfDims() || s.Greatest(s.Sub(loop.Range.Hi, loop.Range.Lo)) <= shortLoop {
		return false
	}
	return slices.ContainsFunc(analysis.Loads(loop.Next...), func(load *ir.Expr) bool {
		return n.varied[load.Buffer].meets(s.pending) && slices.ContainsFunc(load.Free, func(v *ir.Var) bool { return !e.Uses(v) })
	})
}

// loopAsFold returns the nodes that run a func's loop at each point of n, and adds the images of its results.
func (s *sweep) loopAsFold(n *node, e *ir.Expr, results images) (nodes []*node) {
	stmt, loop, carried := n.stmts[0], e.FuncLoop(), images{}
	var starts, steps []*ir.Stmt
	for i, v := range loop.Carried {
		start := s.table(stmt.Target, v.Name, stmt.Ranges, loop.Init[i])
		starts, nodes, carried[s.Var(v)] = append(starts, start), append(nodes, leaf(n.rule, start)), s.element(start)
		results[s.Loop(loop)[i]] = s.element(start)
	}
	along, ranges := &ir.Along{Kind: ir.Ordered, Index: loop.Range.Index}, append(slices.Clip(starts[0].Ranges), loop.Range)
	r := s.renaming(carried)
	for i, start := range starts {
		steps = append(steps, &ir.Stmt{Pos: stmt.Pos, Target: start.Target, Subs: start.Subs, Value: r.expr(loop.Next[i]), Ranges: ranges, Cond: s.Bool(true), Along: along})
	}
	return append(nodes, leaf(n.rule, steps...))
}

// unfold gives each step of a fold an element of its own, along a new last axis.
//
//	h[c] = f(h[c], t)    becomes    all[c, :] = h[c]; all[c, t+1] = f(all[c, t], t); h[c] = all[c, T]
func (s *sweep) unfold(n *node, ordered ir.Range) []*node {
	length, done := s.extent(s.Sub(ordered.Hi, ordered.Lo)), s.Sub(s.Var(ordered.Index), ordered.Lo)
	if n.stmts[0].Along.Kind == ir.Reversed {
		done = s.Sub(s.Plus(ordered.Hi, -1), s.Var(ordered.Index))
	}
	done = s.Canonical(done)
	var before, after []*node
	previous, unfolded := images{}, map[*ir.Buffer]*ir.Buffer{}
	folds, _ := divide(n.stmts, isFold)
	for _, stmt := range folds {
		target, rank := stmt.Target, len(stmt.Subs)
		all := s.temp(target, "steps", target.Type, append(slices.Clip(target.Shape), s.Plus(length, 1)))
		unfolded[target] = all
		before = append(before, leaf(n.rule, s.fill(all, func(subs []*ir.Expr) *ir.Expr { return s.Load(target, subs[:rank]...) })))
		after = append(after, leaf(n.rule, s.fill(target, func(subs []*ir.Expr) *ir.Expr { return s.Load(all, append(subs, length)...) })))
	}
	for _, load := range n.loads() {
		if all := unfolded[load.Buffer]; all != nil {
			previous[load] = s.Load(all, append(slices.Clip(load.Args), done)...)
		}
	}
	r, stmts := s.renaming(previous), slices.Clone(n.stmts)
	for i, source := range stmts {
		stmt := *source
		if stmt.Value, stmts[i] = r.expr(stmt.Value), &stmt; isFold(source) {
			old := s.Load(unfolded[stmt.Target], append(slices.Clip(stmt.Subs), done)...)
			if stmt.Op != ir.OpInvalid {
				stmt.Value = s.Table.Apply(stmt.Op, old, stmt.Value)
			}
			stmt.Value, stmt.Op, stmt.Cond = s.Select(r.expr(stmt.Cond), stmt.Value, old), ir.OpInvalid, s.Bool(true)
			stmt.Target, stmt.Subs = old.Buffer, append(slices.Clip(stmt.Subs), s.Canonical(s.Plus(done, 1)))
		}
	}
	return slices.Concat(before, []*node{leaf(n.rule, stmts...)}, after)
}

// stepByStep returns any recurrence as a loop of the program, with a pass for each step.
func (s *sweep) stepByStep(n *node, ordered ir.Range) []*node {
	loop := s.repeat(ordered.Index.Name, s.Length(ordered.Lo, ordered.Hi))
	index := s.Add(ordered.Lo, s.Pass(loop.loop.Pass))
	if n.stmts[0].Along.Kind == ir.Reversed {
		index = s.Add(ordered.Lo, s.reversed(loop))
	}
	// The targets advance together, so each reads copies.
	old := map[*ir.Buffer]*ir.Buffer{}
	for _, stmt := range n.stmts[:len(n.stmts)-1] {
		old[stmt.Target] = s.twin(stmt.Target, "old")
		loop.body = append(loop.body, leaf(n.rule, s.copyInto(old[stmt.Target], stmt.Target)))
	}
	r := s.renaming(images{s.Var(ordered.Index): index})
	r.buffer = func(b *ir.Buffer) *ir.Buffer { return cmp.Or(old[b], b) }
	rows := slices.DeleteFunc(slices.Clone(n.stmts[0].Ranges), func(r ir.Range) bool { return r.Index == ordered.Index })
	for _, stmt := range n.stmts {
		loop.body = append(loop.body, leaf(n.rule, &ir.Stmt{
			Pos: stmt.Pos, Target: stmt.Target, Subs: r.all(stmt.Subs), Op: stmt.Op, Value: r.expr(stmt.Value), Ranges: rows, Cond: r.expr(stmt.Cond),
		}))
	}
	return []*node{loop}
}
