package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// histogram gives a workgroup one piece, whose digits it counts in shared memory.
func (p *nestEmitter) histogram() tiling {
	// A lane has this many runs in flight, unless its keys take much code.
	const runs, small = 4, 40
	n, digits := p.takeAlong(), p.Int(flow.Digits)
	counts, unroll := p.Shared("counts", plan.I32, digits), runs
	if analysis.Size(n.Value) > small {
		unroll = 1
	}
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		piece, width := p.NthPiece(n, tile), p.Times(p.size, unroll*target.Vector)
		count := func(points []lower.Point) {
			keys, fault := piece.Operands(n.Value, points...)
			p.Report(fault, p.Bool(true))
			piece.KeepKeys(points, keys)
			for _, key := range keys {
				p.Atomic(ir.OpAdd, counts, lower.Write{Index: p.Digit(n.Row, key), Value: p.Int(1), If: p.Bool(true)})
			}
		}
		p.spread(digits, func(digit *ir.Expr) { p.Put(counts, digit, p.Int(0)) })
		p.Barrier()
		p.inBlocks(piece, width, func(block *ir.Expr) {
			var points []lower.Point
			for run := range unroll {
				offset := p.Add(p.Mul(block, width), p.Times(p.Add(p.Times(p.size, run), p.invocation), target.Vector))
				points = append(points, p.runOf(piece, offset, target.Vector)...)
			}
			count(points)
		}, func(start, left *ir.Expr) {
			p.spread(left, func(i *ir.Expr) { count(p.runOf(piece, p.Add(start, i), 1)) })
		})
		p.Barrier()
		p.spread(digits, func(digit *ir.Expr) { piece.StoreCount(digit, p.Get(counts, digit)) })
		p.endTile()
	}}
}

// A dealer sorts one piece by a digit. It sorts each tile in shared memory first, so that
// neighbouring lanes store to neighbouring places. Team after team has a part of the tile, in order.
type dealer struct {
	*nestEmitter
	schedule.Radix
	piece lower.Piece
	// operands has the key, and the index if there is one. Held has those in registers, and sorted in shared memory.
	operands     []*ir.Expr
	held, sorted []*kir.Memory
	// ranks has, for each key that is held, the number with its digit that precede it in its team.
	ranks *kir.Memory
	// counts has each team's count of each digit, and then where the first of those goes in the tile.
	// Next has where the next key with a digit goes in the row, and shifts how far that is from its place in the tile.
	counts, next, shifts *kir.Memory
}

func (p *nestEmitter) radix(t schedule.Radix) tiling {
	n := p.takeAlong()
	t.Lanes = p.Constant("lanes", t.Lanes)
	d := &dealer{nestEmitter: p, Radix: t, operands: p.Operand(n, false).Components(), ranks: p.Registers("ranks", plan.I32, t.Keys)}
	width := p.Times(p.size, t.Keys)
	for i, operand := range d.operands {
		name := []string{"keys", "indexes"}[i]
		d.held, d.sorted = append(d.held, p.Registers(name, operand.Type, t.Keys)), append(d.sorted, p.Shared("sorted "+name, operand.Type, width))
	}
	d.counts = p.Shared("counts", plan.I32, p.Int(int64(t.Teams*flow.Digits)))
	d.next, d.shifts = p.Shared("next", plan.I32, p.Int(flow.Digits)), p.Shared("shifts", plan.I32, p.Int(flow.Digits))
	return tiling{p.Pieces(n), func(tile *ir.Expr) {
		d.piece = p.NthPiece(n, tile)
		// Rounding up is for the driver to see: it drops the loop, and the tests of each key, where tiles are whole.
		most := max(p.Target.Most(d.piece.Count)/p.Target.Most(width), 1)
		p.For("start", lower.Span{Lo: p.Int(0), Hi: d.piece.Count, Step: width, Most: most}, func(start *ir.Expr) {
			d.load(start)
			d.rank()
			d.place(p.Eq(start, p.Int(0)))
			d.sort()
			d.store(p.Sub(d.piece.Count, start))
		})
	}}
}

// own returns the place in counts of the team's count for a key.
func (d *dealer) own(key *ir.Expr) *ir.Expr {
	return d.Add(d.Times(d.Quo(d.invocation, d.Lanes), flow.Digits), d.Digit(d.piece.Node.Row, key))
}

// load fills the registers and clears the counts. Past the piece's end keys have the last digit, and so stay last.
func (d *dealer) load(start *ir.Expr) {
	first := d.Add(d.Add(start, d.Mul(d.Quo(d.invocation, d.Lanes), d.Times(d.Lanes, d.Keys))), d.Rest(d.invocation, d.Lanes))
	for i, operand := range d.operands {
		d.UnrolledOnHardware("key", d.Keys, func(key *ir.Expr) {
			point := d.piece.Point(d.Add(first, d.Mul(key, d.Lanes)))
			values, fault := d.piece.Operands(operand, point)
			if d.Report(fault, d.Bool(true)); i == 0 {
				values[0] = d.Select(point.Valid, values[0], d.LastEntry(operand.Type).Key)
			}
			d.Put(d.held[i], key, values[0])
		})
	}
	d.spread(d.counts.Len, func(i *ir.Expr) { d.Put(d.counts, i, d.Int(0)) })
	d.Barrier()
}

func (d *dealer) rank() {
	d.UnrolledOnHardware("key", d.Keys, func(key *ir.Expr) {
		rank, value := d.Local("rank", plan.I32), d.Get(d.held[0], key)
		d.Emit(&kir.Rank{Dst: rank.Var, Counts: d.counts, Index: d.own(value), Bits: flow.DigitBits})
		d.Put(d.ranks, key, rank)
	})
	d.Barrier()
}

// place turns the counts into places, and moves each digit's place in the row on by this tile's keys.
func (d *dealer) place(isFirst *ir.Expr) {
	inTile, inRow := d.Cell("in tile", d.Int(0)), d.Cell("in row", d.Int(0))
	d.For("digits", lower.Span{Lo: d.Int(0), Hi: d.Int(flow.Digits), Step: d.size, Most: flow.Digits / d.Teams, Unroll: kir.OnHardware}, func(first *ir.Expr) {
		digit, valid := d.Below("digit", d.Add(first, d.invocation), d.Int(flow.Digits))
		// Lanes past the last digit only help with the scans.
		slot := d.Min(d.Add(first, d.invocation), d.Int(flow.Digits-1))
		seed := d.piece.Seed(digit).X.Components()
		counts, total := make([]*ir.Expr, d.Teams), d.Int(0)
		for team := range counts {
			counts[team] = d.Select(valid, d.getOwn(d.counts, d.Plus(slot, team*flow.Digits)), d.Int(0))
			total = d.Add(total, counts[team])
		}
		before, all := d.scanSum(total)
		earlier, whole := d.scanSum(seed[1])
		start := d.Add(inTile.Value, before)
		d.If(valid, func() {
			next := d.Select(isFirst, d.Add(d.Add(inRow.Value, earlier), seed[0]), d.getOwn(d.next, slot))
			d.putOwn(d.shifts, slot, d.Sub(next, start))
			d.putOwn(d.next, slot, d.Add(next, total))
			for team, count := range counts {
				d.putOwn(d.counts, d.Plus(slot, team*flow.Digits), start)
				start = d.Add(start, count)
			}
		})
		inTile.Value, inRow.Value = d.Add(inTile.Value, all), d.Add(inRow.Value, whole)
	})
	d.Drop(inTile, inRow)
	d.Barrier()
}

func (d *dealer) sort() {
	d.UnrolledOnHardware("key", d.Keys, func(key *ir.Expr) {
		place := d.Add(d.Get(d.counts, d.own(d.Get(d.held[0], key))), d.Get(d.ranks, key))
		for i, held := range d.held {
			d.Put(d.sorted[i], place, d.Get(held, key))
		}
	})
	d.Barrier()
}

// store writes the members for the tile's keys, of which no more than left are real.
func (d *dealer) store(left *ir.Expr) {
	d.UnrolledOnHardware("key", d.Keys, func(key *ir.Expr) {
		place := d.Add(d.Mul(key, d.size), d.invocation)
		s := instance{valid: d.Less(place, left)}
		for _, sorted := range d.sorted {
			s.fills = append(s.fills, d.Get(sorted, place))
		}
		position := d.Add(d.Get(d.shifts, d.Digit(d.piece.Node.Row, s.fills[0])), place)
		s.coords = d.piece.Coords(d.Ranged("k", position, d.Int(0), d.axes[len(d.axes)-1].Hi, s.valid))
		d.emit(d.members, d.axes, []instance{s})
	})
}
