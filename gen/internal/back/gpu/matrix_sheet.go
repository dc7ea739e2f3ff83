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

// A sheet is rows of 32-bit sums in the pool.
type sheet struct {
	kir.Span
	pitch int
}

// newSheet reserves one from a word on. The spare run of each row spreads a column over the banks.
func (u *matrixUnits) newSheet(first, height, width int) sheet {
	pitch := width + target.Vector
	return sheet{u.reserve(first, first+height*pitch), pitch}
}

// storeBand writes a band of a tile to a sheet, from a row on.
func (u *matrixUnits) storeBand(tile *matrixTile, band *ir.Expr, to sheet, row *ir.Expr) {
	index := u.Plus(u.Add(u.Times(u.Add(row, u.Times(u.y, kir.StripRows)), to.pitch), tile.first), to.Lo)
	u.Emit(&kir.MatrixStore{From: tile.Matrix, Strip: band, To: kir.Panel{Memory: u.pool, Index: index, Pitch: to.pitch, Span: to.Span}})
}

// sumsAt reads the run'th run of a row of a sheet.
func (u *matrixUnits) sumsAt(from sheet, row, run *ir.Expr) []*ir.Expr {
	index := u.Plus(u.Add(u.Times(row, from.pitch), u.Times(run, target.Vector)), from.Lo)
	var words []*ir.Expr
	for len(words) < target.Vector {
		words = append(words, u.Read(u.pool, u.Plus(index, len(words)), u.accessWords())...)
	}
	for i, word := range words {
		words[i] = u.Bitcast(u.factors.Value(), word)
	}
	return words
}

// eachBand stores each band of tiles in sheets, and visits those with the band's first row.
func (u *matrixUnits) eachBand(tiles []*matrixTile, visit func(first *ir.Expr, sheets []sheet)) {
	sheets, end := make([]sheet, len(tiles)), 0
	for i, tile := range tiles {
		sheets[i] = u.newSheet(end, bandRows, tile.width)
		end = sheets[i].Hi
	}
	u.UnrolledOnHardware("band", tiles[0].Strips, func(band *ir.Expr) {
		for i, tile := range tiles {
			u.storeBand(tile, band, sheets[i], u.Int(0))
		}
		u.Barrier()
		visit(u.Times(band, bandRows), sheets)
		u.Barrier()
	})
}

// overBand has the workgroup visit some slots in each row of a band.
func (u *matrixUnits) overBand(slots int, visit func(row, slot *ir.Expr)) {
	u.For("part", lower.Span{Lo: u.Int(0), Hi: u.Int(int64(bandRows * slots / u.invocations)), Step: u.Int(1), Unroll: kir.Rolled}, func(part *ir.Expr) {
		at := u.Unflatten(u.Add(u.Times(part, u.invocations), u.invocation), []*ir.Expr{u.Int(bandRows), u.Int(int64(slots))})
		visit(at[0], at[1])
	})
}

// eachRun visits each run of each row of tiles, with its sums in each of those.
func (u *matrixUnits) eachRun(tiles []*matrixTile, visit func(row, run *ir.Expr, sums [][]*ir.Expr)) {
	u.eachBand(tiles, func(first *ir.Expr, sheets []sheet) {
		u.overBand(tiles[0].width/target.Vector, func(row, run *ir.Expr) {
			var sums [][]*ir.Expr
			for _, from := range sheets {
				sums = append(sums, u.sumsAt(from, row, run))
			}
			visit(u.Add(first, row), run, sums)
		})
	})
}

// peeledOutput returns a member that stores a grid's columns side by side in rows that may start inside a run, or nil.
func (p *nestEmitter) peeledOutput(g grid) *flow.Node {
	if len(g.cols) != 1 || p.MultipleOf(g.cols[0].Hi, target.Vector) {
		return nil
	}
	at := slices.IndexFunc(p.members, func(m *flow.Node) bool {
		return m.Kind == flow.Define && m.Out.Type.Size() <= 4 && m.Subs[len(m.Subs)-1].Var == g.cols[0].Index
	})
	if at < 0 {
		return nil
	}
	return p.members[at]
}

// emitPeeled evaluates the members in a band, in runs that start where those of output do. The few points at a row's ends come after.
func (u *matrixUnits) emitPeeled(g grid, batch []*ir.Expr, first, col *ir.Expr, sheets []sheet, output *flow.Node) {
	cols := g.cols[0].Hi
	length := u.Counted(u.Between(u.Sub(cols, col), 0, g.width), g.width)
	each := func(slots int, points func(row *lower.PeeledRow, slot *ir.Expr) []lower.Point) {
		u.overBand(slots, func(r, slot *ir.Expr) {
			i, inside := u.Below("i", u.Add(first, r), u.Product(ir.Extents(g.rows)...))
			start := u.Address(output.Out, u.At(u.axes, u.coords(g, batch, i, col)).All(output.Subs))
			var instances []instance
			for _, point := range points(u.PeelRow(start, length), slot) {
				s := instance{coords: u.coords(g, batch, i, u.Add(col, point.Index)), valid: u.And(inside, point.Valid)}
				for _, from := range sheets {
					index := u.Plus(u.Add(u.Times(r, from.pitch), u.When(point.Valid, point.Index)), from.Lo)
					s.fills = append(s.fills, u.Bitcast(u.factors.Value(), u.Get(u.pool, index)))
				}
				instances = append(instances, s)
			}
			u.emit(u.members, u.axes, instances)
		})
	}
	each(g.width/target.Vector, func(row *lower.PeeledRow, run *ir.Expr) []lower.Point { return row.Run(run, u.Less(run, row.Runs)) })
	each(schedule.PeeledEnds, func(row *lower.PeeledRow, n *ir.Expr) []lower.Point { return []lower.Point{row.End(n)} })
}
