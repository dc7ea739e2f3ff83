package gradient

import (
	"maps"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A replay runs passes of a loop again in the backward pass, on shadows of the buffers that they assign.
type replay struct {
	*sweep
	loop entry
	// assigned has those buffers, and stable the ones whose last values serve instead.
	assigned, stable set
	shadows          map[*ir.Buffer]*ir.Buffer
	// state has the buffers that a pass needs from the one before, for its backward pass.
	state set
}

func (s *sweep) newReplay(loop entry, stable set) *replay {
	return &replay{sweep: s, loop: loop, assigned: loop.writes(), stable: stable, shadows: map[*ir.Buffer]*ir.Buffer{}}
}

// needed returns the nodes of a pass that its backward pass depends on, and finds the state.
func (r *replay) needed(body, backward []*node) []*node {
	r.state = set{}
	addReads(r.state, backward...)
	kept := r.prune(r.withoutHistories(body), r.state)
	r.keepCarried(r.state)
	r.refuseGrads(kept)
	return kept
}

// advance returns the nodes of a pass that give the next its state, and all the buffers that they hand on for that.
func (r *replay) advance() ([]*node, set) {
	carried := maps.Clone(r.state)
	body := r.pruneLoop(&node{loop: &ir.Loop{}, body: r.withoutHistories(clone(r.loop.body))}, carried)
	r.keepCarried(carried)
	r.refuseGrads(body)
	return body, carried
}

func (r *replay) withoutHistories(body []*node) []*node {
	_, others := divide(body, func(n *node) bool { return len(n.stmts) == 1 && r.stable[n.stmts[0].Target] })
	return others
}

func (r *replay) keepCarried(buffers set) {
	maps.DeleteFunc(buffers, func(b *ir.Buffer, _ bool) bool { return !r.assigned[b] || r.stable[b] })
}

func (r *replay) refuseGrads(body []*node) {
	(&node{body: body}).walk(func(n *node) {
		if n.isGrad() {
			r.errorf("to go through the earlier passes of this loop, grad would have to repeat the gradients that they take; move it after the loop%s", loopNote(r.loop.loop))
		}
	})
}

// shadow returns the buffer that stands for b in a pass that runs again.
func (r *replay) shadow(b *ir.Buffer) *ir.Buffer {
	if r.stable[b] || !r.assigned[b] {
		if r.loop.earlier != nil {
			return r.valueBefore(r.loop.node, b)
		}
		return r.valueAfter(r.loop.node, b)
	}
	if r.shadows[b] == nil {
		r.shadows[b] = r.twin(b, "again")
	}
	return r.shadows[b]
}

// at returns the nodes of one pass, on the shadows.
func (r *replay) at(pass *ir.Expr, nodes []*node) []*node {
	renaming := r.renaming(r.loop.passes.with(r.Pass(r.loop.loop.Pass), pass))
	renaming.buffer = r.shadow
	(&node{body: nodes}).walk(func(*node) { r.spend(1) })
	return renaming.nodes(nodes, r.backwardOf)
}

// inReverse returns the nodes that run step for each pass, from the last to the first, with the state with which it started.
func (r *replay) inReverse(step func(pass *ir.Expr) []*node) (nodes []*node) {
	body, carried := r.advance()
	rule := r.backwardOf(forwardRule(r.loop.node, r.rule))
	advance := func(pass *ir.Expr) []*node { return r.at(pass, body) }
	var c *checkpoints
	if r.loop.earlier == nil {
		if r.loop.checkpoints == nil {
			r.loop.checkpoints = r.newCheckpoints(r.loop.loop, r.passCount(r.loop.loop.Count), forwardRule(r.loop.node, r.rule))
		}
		c = r.loop.checkpoints
		c.keep(carried)
	} else {
		// The loop is still running, so the backward pass lays its own.
		c = r.newCheckpoints(r.loop.loop, r.loop.earlier, rule)
		c.keep(carried)
		for _, b := range inOrder(carried) {
			nodes = append(nodes, leaf(rule, r.copyInto(r.shadow(b), r.valueBefore(r.loop.node, b))))
		}
		nodes = append(nodes, c.forward(c.count, advance, c.stores(carried, rule, r.shadow)))
	}
	count := r.count(r.loop)
	return append(nodes, c.backward(count, c.stores(carried, rule, r.shadow), r.state, advance, step))
}
