package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// tileRows is about the number of queries that share a tile of scores.
const tileRows = 64

// keyChunks returns into how many chunks to divide the keys of an attention, so that it has enough workgroups.
func (b *splitter) keyChunks(att analysis.Attention) *ir.Expr {
	keys, rows := b.Expected([]ir.Range{att.Key}, att.Reduction), slices.Concat(att.Batch, att.Rows)
	elements, groups, wanted := b.Product(keys, b.Points(att.Cols)), b.Points(att.Batch), 4*b.BusyRows
	_, fixed := b.Fixed(rows)
	switch {
	case b.FewestDispatches || !analysis.Storable(rows):
		return b.Int(1)
	case fixed && b.HasTiles(att):
		// Each chunk stores a whole tile, so these only fill the multiprocessors once.
		groups, wanted = b.Mul(groups, b.CeilQuo(b.Points(att.Rows), b.Int(tileRows))), b.BusyRows
	case b.Less(elements, b.Int(int64(4*b.LongRow))).IsBool(true), !b.HasAtMost(rows, 2*b.BusyRows) && !b.mayBeFew(rows, elements):
		return b.Int(1)
	}
	enough := b.Quo(b.Int(int64(wanted)), b.Max(groups, b.Int(1)))
	return b.Between(b.Min(enough, b.Quo(keys, b.Int(int64(4*b.TermsPerPartial)))), 1, b.MaxPartials)
}

// splitAttention divides the keys among workgroups if the rows are too few, and returns what finishes their results, or nil.
func (b *splitter) splitAttention(n *flow.Node, att analysis.Attention) *ir.Expr {
	e, count := att.Reduction, b.keyChunks(att)
	if count.IsInt(1) {
		return nil
	}
	// The chunks divide the keys that count, so that a cache that is part full keeps all workgroups busy.
	lo, hi := b.Ends(att.Limits)
	length, p := b.Max(b.Sub(b.Max(hi, lo), lo), b.Int(0)), b.Index("chunk", b.Int(0), count)
	size := b.CeilQuo(length, count)
	done := b.Min(b.Mul(p, size), length)
	first := b.Max(b.Add(lo, done), b.Int(0))
	own := ir.Range{Index: att.Key.Index, Lo: first, Hi: b.Min(b.Add(first, b.Min(size, b.Sub(length, done))), att.Key.Hi)}
	// All components move to the parts' axes at once, and so stay one reduction.
	ranges := append([]ir.Range{{Index: p.Var, Lo: b.Int(0), Hi: count}}, n.Axes...)
	axes, coords := b.Axes(ir.Extents(ranges))
	part := b.Onto(ranges, coords).Apply(b.Rebound(e, []ir.Range{own}))
	return b.finish(e, b.addParts(n, part, axes[0], axes[1:]), b.Vars(n.Axes))
}
