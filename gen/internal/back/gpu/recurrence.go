package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// takeAlong returns the nest's first member as it was. From now on placeholders stand for its results, in it and in the others.
func (p *nestEmitter) takeAlong() *flow.Node {
	member := p.members[0]
	source := *member
	p.operands = source.Exprs()
	if member.Row.Op != flow.InOrder && member.Row.Op != flow.Count {
		p.setAside(p.Target.LoadAll(member.Results(), member.Subs).Components()...)
		member.Value, member.Chunks.Seed = p.Map(member.Value, func(i int, _ *ir.Expr) *ir.Expr { return p.Var(p.placeholders[i]) }), nil
	}
	return &source
}

// inBlocks visits a piece in its order. Whole takes each block of width steps, by its number, and rest the steps after the last.
func (p *nestEmitter) inBlocks(piece lower.Piece, width *ir.Expr, whole func(block *ir.Expr), rest func(start, left *ir.Expr)) {
	blocks, left := p.Quo(piece.Count, width), p.Rest(piece.Count, width)
	tail := func() { p.If(p.Less(p.Int(0), left), func() { rest(p.Mul(blocks, width), left) }) }
	if piece.Node.Row.Reversed {
		tail()
	} else {
		defer tail()
	}
	p.For("block", p.Upto(blocks), func(block *ir.Expr) { whole(piece.InOrder(block, blocks)) })
}

// runOf returns the points of a run of width that is certainly in the piece, and starts at offset.
func (p *nestEmitter) runOf(piece lower.Piece, offset *ir.Expr, width int) []lower.Point {
	first, length := p.Add(piece.First, offset), piece.Node.Row.Along().Hi
	if width%target.Vector == 0 && p.MultipleOf(first, target.Vector) {
		var points []lower.Point
		for i := range width / target.Vector {
			run := p.Ranged("run", p.Plus(p.Quo(first, p.Int(target.Vector)), i), p.Int(0), p.Quo(length, p.Int(target.Vector)), p.Bool(true))
			points = append(points, p.Run(run, p.Bool(true), target.Vector)...)
		}
		return points
	}
	points := make([]lower.Point, width)
	for i := range points {
		points[i] = lower.Point{Index: piece.Position(p.Plus(offset, i)), Valid: p.Bool(true)}
	}
	return points
}

// stepOrder returns the places of some points in the order of the piece's steps.
func stepOrder(piece lower.Piece, points []lower.Point) []int {
	order := make([]int, len(points))
	for i := range order {
		order[i] = i
	}
	if piece.Node.Row.Reversed {
		slices.Reverse(order)
	}
	return order
}

// sequence gives an invocation one piece, which it runs through alone.
func (p *nestEmitter) sequence(t schedule.Sequence) tiling {
	n := p.takeAlong()
	return tiling{p.CeilQuo(p.Pieces(n), p.size), func(tile *ir.Expr) {
		flat := p.Add(p.Mul(tile, p.size), p.invocation)
		p.If(p.Less(flat, p.Pieces(n)), func() {
			if piece := p.NthPiece(n, flat); n.Row.Op == flow.InOrder {
				p.throughMemory(piece, t.Unroll)
			} else {
				p.throughRegisters(piece, t.Unroll)
			}
		})
	}}
}

func (p *nestEmitter) throughMemory(piece lower.Piece, unroll int) {
	steps := func(start *ir.Expr, span lower.Span) {
		p.For("step", span, func(i *ir.Expr) {
			p.Report(piece.StepInOrder(piece.Position(p.Add(start, piece.InOrder(i, span.Hi)))), p.Bool(true))
		})
	}
	width := p.Int(int64(unroll))
	p.inBlocks(piece, width, func(block *ir.Expr) {
		steps(p.Mul(block, width), lower.Span{Lo: p.Int(0), Hi: width, Step: p.Int(1), Unroll: kir.ByHint})
	}, func(start, left *ir.Expr) { steps(start, p.Upto(left)) })
}

func (p *nestEmitter) throughRegisters(piece lower.Piece, unroll int) {
	seed := piece.Seed(nil)
	p.Report(seed.Fault, p.Bool(true))
	state := p.Cells("state", seed.X)
	steps := func(points []lower.Point) {
		var fault *ir.Expr
		results := make([]*ir.Expr, len(points))
		for _, i := range stepOrder(piece, points) {
			result, next := piece.Step(points[i].Index, p.Contents(state))
			results[i], fault = result.X, p.Lowest(fault, result.Fault)
			state.Set(next)
		}
		p.Report(fault, p.Bool(true))
		p.emitSteps(piece, points, results)
	}
	p.inBlocks(piece, p.Int(int64(unroll)), func(block *ir.Expr) { steps(p.runOf(piece, p.Times(block, unroll), unroll)) }, func(start, left *ir.Expr) {
		p.For("step", p.Upto(left), func(i *ir.Expr) { steps(p.runOf(piece, p.Add(start, piece.InOrder(i, left)), 1)) })
	})
	p.Drop(state...)
	p.emitSummary(piece, p.Contents(state), p.Bool(true))
}

// emitSteps writes the members at points, if the piece is a recurrence's.
func (p *nestEmitter) emitSteps(piece lower.Piece, points []lower.Point, results []*ir.Expr) {
	if piece.Node.Row.Op != flow.Recurrence {
		return
	}
	instances := make([]instance, len(points))
	for i, point := range points {
		instances[i] = instance{piece.Coords(point.Index), point.Valid, results[i].Components()}
	}
	p.emit(p.members, p.axes, instances)
	if flush := p.flusher(p.members); flush != nil {
		flush()
	}
}

// emitSummary writes the map of a whole piece, if that is a Summary's.
func (p *nestEmitter) emitSummary(piece lower.Piece, composed, writes *ir.Expr) {
	if piece.Node.Row.Op == flow.Summary {
		p.emit(p.members, p.axes, []instance{{piece.Coords(piece.Chunk), writes, composed.Components()}})
	}
}

// affine gives a workgroup one piece. A lane composes the steps of its run, learns
// from a scan the value with which the run starts, and then does those steps.
func (p *nestEmitter) affine(t schedule.Affine) tiling {
	n := p.takeAlong()
	step := n.Value
	if n.Row.Op == flow.Recurrence {
		step = p.Target.Affine(n)
	}
	c, width := p.Target.Composer(step), p.Times(p.size, t.Run)
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		piece := p.NthPiece(n, tile)
		seed := piece.Seed(nil)
		p.Report(seed.Fault, p.Bool(true))
		state, own := p.Cells("state", seed.X), p.Times(piece.InOrder(p.invocation, p.size), t.Run)
		pass := func(points []lower.Point) { state.Set(p.affinePass(piece, c, step, points, p.Contents(state))) }
		p.inBlocks(piece, width, func(block *ir.Expr) { pass(p.runOf(piece, p.Add(p.Mul(block, width), own), t.Run)) }, func(start, _ *ir.Expr) {
			points := make([]lower.Point, t.Run)
			for i := range points {
				points[i] = piece.Point(p.Plus(p.Add(start, own), i))
			}
			pass(points)
		})
		p.Drop(state...)
		p.emitSummary(piece, p.Contents(state), p.Eq(p.invocation, p.Int(0)))
	}}
}

// affinePass returns the state after the points of all lanes.
func (p *nestEmitter) affinePass(piece lower.Piece, c *ir.Combiner, step *ir.Expr, points []lower.Point, state *ir.Expr) *ir.Expr {
	maps, fault := piece.Operands(step, points...)
	p.Report(fault, p.Bool(true))
	var composed *ir.Expr
	for _, i := range stepOrder(piece, points) {
		if maps[i] = p.Named("step", p.Select(points[i].Valid, maps[i], c.Identity)); composed == nil {
			composed = maps[i]
		} else {
			composed = p.Join(c, composed, maps[i])
		}
	}
	beforeVars, before := p.Locals("before", c.Identity)
	totalVars, total := p.Locals("total", c.Identity)
	p.Emit(&kir.GroupScan{Before: beforeVars, Total: totalVars, Combiner: c, Values: slices.Clone(composed.Components())})
	if piece.Node.Row.Op == flow.Summary {
		return p.Join(c, state, total)
	}
	value, results := p.Target.ApplyAffine(before, state), make([]*ir.Expr, len(points))
	for _, i := range stepOrder(piece, points) {
		value = p.Named(piece.Node.Out.Name, p.Target.ApplyAffine(maps[i], value))
		results[i] = value
	}
	p.emitSteps(piece, points, results)
	return p.Target.ApplyAffine(total, state)
}
