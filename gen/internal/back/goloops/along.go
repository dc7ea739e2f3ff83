package goloops

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// alongCounts returns the extents of the items of a nest that works along rows.
func (p *phase) alongCounts() []*ir.Expr {
	n := p.members[0]
	counts := n.Row.Point(ir.Extents(n.Row.Batch()), p.Chunks(n))
	switch last := len(counts) - 1; {
	case p.Whole:
		counts[n.Row.Axis] = p.Int(1)
	case n.Row.Op == flow.FFT:
		counts[last] = p.Int(int64(p.Greatest(n.Row.Along().Hi) / n.Row.Radix / p.Lines))
	case n.Row.Across():
		counts[last] = p.CeilQuo(p.Points(n.Row.Domain[last:]), p.Int(int64(p.Lines)))
	}
	for i, count := range counts {
		counts[i] = p.Max(count, p.Int(0))
	}
	return counts
}

// along visits the items with the given numbers.
func (p *phase) along(share interval) {
	n, counts := p.members[0], p.alongCounts()
	var visit func(batch []*ir.Expr, part *ir.Expr)
	pieces := func(each func(lower.Piece)) {
		visit = func(batch []*ir.Expr, chunk *ir.Expr) { each(p.Piece(n, batch, chunk)) }
	}
	switch op := n.Row.Op; {
	case op == flow.FFT:
		visit = p.newTransformer(n).visit
	case p.Whole:
		visit = func(batch []*ir.Expr, _ *ir.Expr) { p.sortRow(n, batch) }
	case op == flow.Count:
		pieces(p.countDigits)
	case op == flow.Deal:
		pieces(p.deal)
	case op == flow.TopK:
		pieces(p.selectFirst)
	case n.Row.Across():
		visit = func(batch []*ir.Expr, chunk *ir.Expr) { p.stepColumns(n, batch, chunk) }
	default:
		pieces(p.stepRow)
	}
	p.each("item", share, p.Product(counts...), func(number *ir.Expr) {
		coords := p.Unflatten(number, counts)
		for i, coord := range coords {
			coords[i] = p.Ranged(n.Row.Domain[i].Index.Name, coord, p.Int(0), counts[i], p.Bool(true))
		}
		part := coords[n.Row.Axis]
		visit(slices.Delete(coords, n.Row.Axis, n.Row.Axis+1), part)
	})
}

// emitResults writes the members at a point of the nest's axes, given the first one's results there.
func (p *phase) emitResults(coords, results []*ir.Expr) {
	ms := p.members.rewritten(func(e *ir.Expr) *ir.Expr { return e })
	ms[0].Value, ms[0].Chunks.Seed = p.Target.LoadAll(ms[0].Results(), ms[0].Subs), nil
	images := map[*ir.Expr]*ir.Expr{}
	for i, load := range ms[0].Value.Components() {
		images[load] = results[i]
	}
	p.evaluate(ms.rewritten(p.Replacer(images).Rewrite).rewritten(p.At(ms[0].Axes, coords).Apply))()
}

// elements visits each element of a piece with its operand.
func (p *phase) elements(piece lower.Piece, operand *ir.Expr, visit func(at lower.Point, value *ir.Expr)) {
	p.steps(piece, func(position *ir.Expr) {
		at := lower.Point{Index: position, Valid: p.Bool(true)}
		values, fault := piece.Operands(operand, at)
		p.note(fault, p.Bool(true))
		visit(at, values[0])
	})
}

// steps visits each position of a piece, in its order.
func (p *phase) steps(piece lower.Piece, visit func(position *ir.Expr)) {
	p.For("k", p.Upto(piece.Count), func(i *ir.Expr) { visit(piece.Position(piece.InOrder(i, piece.Count))) })
}

// step does one step of a recurrence of any kind, and returns the next state.
func (p *phase) step(piece lower.Piece, position, state *ir.Expr) *ir.Expr {
	if piece.Node.Row.Op == flow.InOrder {
		p.note(piece.StepInOrder(position), p.Bool(true))
		return nil
	}
	result, next := piece.Step(position, state)
	if p.note(result.Fault, p.Bool(true)); piece.Node.Row.Op == flow.Recurrence {
		p.emitResults(piece.Coords(position), result.X.Components())
	}
	return next
}

func (p *phase) seed(piece lower.Piece) *ir.Expr {
	seed := piece.Seed(nil)
	p.note(seed.Fault, p.Bool(true))
	return seed.X
}

func (p *phase) stepRow(piece lower.Piece) {
	if piece.Node.Row.Op == flow.InOrder {
		p.steps(piece, func(position *ir.Expr) { p.step(piece, position, nil) })
		return
	}
	state := p.Cells("state", p.seed(piece))
	p.steps(piece, func(position *ir.Expr) { state.Set(p.step(piece, position, p.Contents(state))) })
	if p.Drop(state...); piece.Node.Row.Op == flow.Summary {
		p.emitResults(piece.Coords(piece.Chunk), p.Contents(state).Components())
	}
}

// stepColumns advances a block of neighbouring rows side by side, with their states in scratch, so that memory is read in order.
// The last coordinate of batch is the number of the block.
func (p *phase) stepColumns(n *flow.Node, batch []*ir.Expr, chunk *ir.Expr) {
	last, axis := len(batch)-1, n.Row.Domain[len(batch)]
	columns, first := p.piece(batch[last], p.Int(int64(p.Lines)), axis.Hi), p.Piece(n, batch, chunk)
	each := func(visit func(piece lower.Piece, place *ir.Expr)) {
		p.each(axis.Index.Name, columns, axis.Hi, func(column *ir.Expr) {
			piece := first
			piece.Batch = append(slices.Clone(batch[:last]), column)
			visit(piece, p.Sub(column, columns.lo))
		})
	}
	if n.Row.Op == flow.InOrder {
		p.steps(first, func(position *ir.Expr) { each(func(piece lower.Piece, _ *ir.Expr) { p.step(piece, position, nil) }) })
		return
	}
	var states []*kir.Memory
	for _, component := range cmp.Or(n.Chunks.Seed, n.Value).Components() {
		states = append(states, p.scratch("state", component.Type, p.Int(int64(p.Lines))))
	}
	stateAt := func(place *ir.Expr) []*ir.Expr {
		return mapAll(states, func(state *kir.Memory) *ir.Expr { return p.Get(state, place) })
	}
	each(func(piece lower.Piece, place *ir.Expr) { p.save(states, place, p.seed(piece)) })
	p.steps(first, func(position *ir.Expr) {
		each(func(piece lower.Piece, place *ir.Expr) {
			p.save(states, place, p.step(piece, position, p.Tuple(stateAt(place)...)))
		})
	})
	if n.Row.Op == flow.Summary {
		each(func(piece lower.Piece, place *ir.Expr) { p.emitResults(piece.Coords(chunk), stateAt(place)) })
	}
}
