package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// tileRows is about the number of queries that share a tile of scores, and tileCols that of the columns of their values.
const tileRows, tileCols = 64, 128

// keyChunks returns into how many chunks to divide the keys of an attention, so that it has enough workgroups.
func (b *splitter) keyChunks(att analysis.Attention) *ir.Expr {
	if b.FewestDispatches || !analysis.Storable(slices.Concat(att.Batch, att.Rows, att.Cols)) {
		return b.Int(1)
	}
	keys, batch, rows := b.Expected([]ir.Range{att.Key}, att.Reduction), b.Max(b.Points(att.Batch), b.Int(1)), b.Max(b.Points(att.Rows), b.Int(1))
	tiled := b.And(b.Bool(b.HasTiles(att)), b.Not(b.Less(rows, b.Int(tileRows/4))))
	// Each chunk of a tile stores all its results, so those only fill the multiprocessors once.
	forTiles := b.Quo(b.Int(int64(b.BusyRows)), b.Product(batch, b.CeilQuo(rows, b.Int(tileRows))))
	long := b.Not(b.Less(b.Product(keys, b.Points(att.Cols)), b.Int(int64(4*b.LongRow))))
	forFew := b.When(b.And(long, b.Less(b.Product(batch, rows), b.Int(int64(2*b.BusyRows+1)))), b.Quo(b.Int(int64(4*b.BusyRows)), batch))
	count := b.Between(b.Min(b.Select(tiled, forTiles, forFew), b.Quo(keys, b.Int(int64(4*b.TermsPerPartial)))), 1, b.MaxPartials)
	if _, fixed := b.Fixed(slices.Concat(att.Batch, att.Rows)); !fixed && !b.FewRows {
		// A dynamic number of rows is taken to be large.
		b.idle = b.Or(b.idle, b.Less(b.Int(1), count))
		return b.Int(1)
	}
	return count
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
