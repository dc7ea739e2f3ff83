package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// nestedMatrices is nested on matrix units. The sums reach a team of neighbours for each row a band at a time.
func (p *nestEmitter) nestedMatrices(t schedule.NestedMatrices) tiling {
	return p.strips(t.Pairing, p.Int(int64(t.Tile.Height)), func(b *strip) {
		u := p.newMatrixUnits(t.Tile.Factors, t.Tile.Invocations(), schedule.ProductCrews)
		lanes, width := u.invocations/bandRows, p.Int(int64(t.Tile.Width))
		b.team = lower.Team{Lane: p.Rest(p.invocation, p.Int(int64(lanes))), Lanes: p.Int(int64(lanes)), Stride: p.Int(1)}
		line := p.Quo(p.invocation, b.team.Lanes)
		for first := 0; first < t.Tile.Height; first += bandRows {
			b.addRow(p.Plus(line, first))
		}
		for _, pass := range t.Passes {
			s := b.sweep(pass, pass.Inner)
			c, _ := p.Target.InnerContraction(t.Pairing, pass)
			c.Reduction, c.Left, c.Right = p.Resolve(c.Reduction), p.ResolveAll(c.Left), p.ResolveAll(c.Right)
			first, end := p.Quo(s.lo, width), p.Add(s.lo, s.count)
			p.ForSlabs(p.Sub(p.CeilQuo(end, width), first), t.Tile.Width/lanes, s.accumulators, func(n *ir.Expr) {
				col := p.Mul(p.Add(first, n), width)
				sums := u.product(c, t.Tile, side{b.Rows, b.first, t.Tile.Height}, side{s.Sources, col, t.Tile.Width}, p.At(b.Batch, b.batch).Apply)
				sheet := u.newSheet(u.pool, 0, bandRows, t.Tile.Width)
				for r := range b.rows {
					u.storeBand(sums, p.Int(int64(r)), sheet)
					p.Barrier()
					parts := lower.Span{Lo: p.Int(0), Hi: p.Int(int64(t.Tile.Width / lanes / target.Vector)), Step: p.Int(1), Unroll: kir.OnHardware}
					p.For("part", parts, func(part *ir.Expr) {
						run := p.Add(p.Times(part, lanes), b.team.Lane)
						for c, sum := range u.sumsAt(sheet, line, run) {
							index := p.Plus(p.Add(col, p.Times(run, target.Vector)), c)
							source, valid := p.Below("source", index, p.Points(s.Sources))
							s.take(r, lower.Point{Index: source, Valid: p.And(valid, p.Not(p.Less(index, s.lo)), p.Less(index, end))}, []*ir.Expr{sum})
						}
					})
					p.Barrier()
				}
			})
			s.finish()
		}
	})
}
