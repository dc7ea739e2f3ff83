package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// An epilogue evaluates a nest's members in a tile of a grid, once the sums are there.
type epilogue struct {
	*matrixUnits
	grid
	// at is the tile's batch coordinates, and row and col its first.
	at       []*ir.Expr
	row, col *ir.Expr
}

// A seat is an invocation's share of a band whose rows have some slots each: one of those, in every step'th row from a first one.
type seat struct {
	first, slot *ir.Expr
	step        int
}

func (e *epilogue) seatAmong(slots int) seat {
	return seat{e.Quo(e.invocation, e.Int(int64(slots))), e.Rest(e.invocation, e.Int(int64(slots))), e.invocations / slots}
}

func (e *epilogue) eachRow(s seat, unroll kir.Unrolling, visit func(row *ir.Expr)) {
	e.For("part", lower.Span{Lo: e.Int(0), Hi: e.Int(int64(bandRows / s.step)), Step: e.Int(1), Unroll: unroll}, func(part *ir.Expr) {
		visit(e.Add(e.Times(part, s.step), s.first))
	})
}

// preload reads what is the same in all rows, such as a bias, at some columns. A driver would read it again for each row that may be past the last.
func (e *epilogue) preload(columns ...*ir.Expr) {
	for _, col := range columns {
		at := e.At(e.axes, e.coords(e.grid, e.at, nil, col))
		for _, load := range analysis.Loads(e.exprs()...) {
			if own := at.Apply(load); load.UsesAny(ir.Indexes(e.cols)) && e.Closed(own) && !analysis.HasLoops(load) && !load.UsesAny(ir.Indexes(e.rows)) {
				e.Eval(own)
			}
		}
	}
}

func (e *epilogue) run(tiles []*matrixTile) {
	if output := e.peeledOutput(); output != nil {
		e.peeled(tiles, output)
		return
	}
	s := e.seatAmong(e.width / target.Vector)
	run := e.Add(e.Divided(e.col, target.Vector), s.slot)
	for _, point := range e.run4("j", run, e.Product(ir.Extents(e.cols)...)) {
		e.preload(point.Index)
	}
	e.eachBand(tiles, func(first *ir.Expr, sheets []sheet) {
		e.eachRow(s, kir.OnHardware, func(r *ir.Expr) {
			var sums [][]*ir.Expr
			for _, from := range sheets {
				sums = append(sums, e.sumsAt(from, r, s.slot))
			}
			e.emitRun(e.grid, e.at, e.Add(e.row, e.Add(first, r)), run, sums)
		})
	})
}

// peeledOutput returns a member that stores the columns side by side in rows that may start inside a run, or nil.
func (e *epilogue) peeledOutput() *flow.Node {
	if len(e.cols) != 1 || e.MultipleOf(e.cols[0].Hi, target.Vector) {
		return nil
	}
	at := slices.IndexFunc(e.members, func(m *flow.Node) bool {
		return m.Kind == flow.Define && m.Out.Type.Size() <= 4 && m.Subs[len(m.Subs)-1].Var == e.cols[0].Index
	})
	if at < 0 {
		return nil
	}
	return e.members[at]
}

// A rowPart is the points of a peeled row that the invocations in some seats take.
type rowPart struct {
	seat
	points func(*lower.PeeledRow) []lower.Point
	// cut is set if all a seat's rows are cut alike.
	cut *lower.PeeledRow
}

// peeled takes runs that start where those of output do. The few points at a row's ends come after.
func (e *epilogue) peeled(tiles []*matrixTile, output *flow.Node) {
	length := e.Counted(e.Between(e.Sub(e.cols[0].Hi, e.col), 0, e.width), e.width)
	start := func(row *ir.Expr) *ir.Expr {
		return e.Address(output.Out, e.At(e.axes, e.coords(e.grid, e.at, row, e.col)).All(output.Subs))
	}
	runs, ends := e.seatAmong(e.width/target.Vector), e.seatAmong(schedule.PeeledEnds)
	parts := []*rowPart{
		{seat: runs, points: func(row *lower.PeeledRow) []lower.Point { return row.Run(runs.slot, e.Less(runs.slot, row.Runs)) }},
		{seat: ends, points: func(row *lower.PeeledRow) []lower.Point { return []lower.Point{row.End(ends.slot)} }},
	}
	for _, part := range parts {
		some := e.Index("row", e.Int(0), e.Product(ir.Extents(e.rows)...))
		if e.MultipleOf(e.Sub(start(e.Plus(some, part.step)), start(some)), target.Vector) {
			first, _ := e.Clamped("i", e.Add(e.row, part.first), e.Product(ir.Extents(e.rows)...))
			part.cut = e.PeelRow(start(first), length)
			for _, point := range part.points(part.cut) {
				e.preload(e.Add(e.col, point.Index))
			}
		}
	}
	e.eachBand(tiles, func(first *ir.Expr, sheets []sheet) {
		for _, part := range parts {
			e.eachRow(part.seat, kir.Rolled, func(r *ir.Expr) {
				i, inside := e.Below("i", e.Add(e.row, e.Add(first, r)), e.Product(ir.Extents(e.rows)...))
				var row *lower.PeeledRow
				if part.cut != nil {
					row = part.cut.Alike(start(i))
				} else {
					row = e.PeelRow(start(i), length)
				}
				var instances []instance
				for _, point := range part.points(row) {
					s := instance{coords: e.coords(e.grid, e.at, i, e.Add(e.col, point.Index)), valid: e.And(inside, point.Valid)}
					for _, from := range sheets {
						index := e.Plus(e.Add(e.Times(r, from.pitch), e.When(point.Valid, point.Index)), from.Lo)
						s.fills = append(s.fills, e.Bitcast(e.factors.Value(), e.Get(from.memory, index)))
					}
					instances = append(instances, s)
				}
				e.emit(e.members, e.axes, instances)
			})
		}
	})
}
