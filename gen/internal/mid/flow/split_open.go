package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// splitOpen is split for one range that all points share, and whose length a param or a buffer gives.
// The axis that it runs along decides the number of parts, and the device their size.
func (b *builder) splitOpen(n *Node, e *ir.Expr) *ir.Expr {
	r, capacities := e.Ranges()[0], b.extentsAlong(e, e.Bound[0])
	if b.options.Frugal || len(e.Bound) > 1 || len(r.Lo.Free)+len(r.Hi.Free) > 0 || len(capacities) == 0 ||
		len(e.Free) == 0 && len(n.Axes) > 0 || e.Reduction.IsArg() && !b.NotNegative(r.Lo) {
		return nil
	}
	capacity, points := capacities[0], b.Max(b.Points(n.Axes), b.Int(1))
	whole := []ir.Range{{Index: r.Index, Lo: b.Int(0), Hi: capacity}}
	var count *ir.Expr
	switch pattern := b.PatternOf(n.Axes, b.rebound(e, whole)); {
	case b.Within(slices.Concat(n.Axes, whole), 2*busyPoints) || pattern == Product:
		return nil
	case pattern == Columns:
		// Lanes cannot share a range of unknown length, so there are more parts than split would make.
		count = b.Min(b.CeilQuo(b.Int(4*busyPoints), points), b.Quo(capacity, b.Int(64)))
	case b.Within(n.Axes, fewRows) && b.Greatest(capacity) >= longRow:
		count = b.Min(b.CeilQuo(b.Int(MaxPartials), points), b.Quo(capacity, b.Int(Recomputable)))
	default:
		return nil
	}
	if count = b.Between(count, 1, MaxPartials); count.IsInt(1) {
		return nil
	}
	if Regular(e.Ranges()) {
		return b.chunked(n, e, count)
	}
	length, p := b.Max(b.Length(r.Lo, r.Hi), b.Int(0)), b.Index("chunk", b.Int(0), count)
	size := b.CeilQuo(length, count)
	done := b.Min(b.Mul(p, size), length)
	r.Lo = b.Add(r.Lo, done)
	r.Hi = b.Add(r.Lo, b.Min(size, b.Sub(length, done)))
	return b.addParts(n, b.rebound(e, []ir.Range{r}), ir.Range{Index: p.Var, Lo: b.Int(0), Hi: count}, b.Int(0))
}
