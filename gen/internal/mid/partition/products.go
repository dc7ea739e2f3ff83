package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// splitProduct is split for a contraction.
func (b *splitter) splitProduct(n *flow.Node, e *ir.Expr) *ir.Expr {
	if !b.HasAtMost(n.Axes, b.BusyProduct) && !b.IsNarrowProduct(n.Axes, e) {
		if relayed := b.relay(n, e); relayed != nil {
			return relayed
		}
	}
	length := b.Points(e.Ranges())
	count := b.productParts(n, e)
	few := b.And(b.Not(b.Less(b.Int(int64(b.BusyProduct)), b.Points(n.Axes))), b.Not(b.Less(length, b.Int(int64(b.Recomputable)))))
	switch {
	case few.IsBool(false) || count.IsInt(1):
		return nil
	case b.HasAtMost(n.Axes, b.BusyProduct):
		return b.chunked(n, e, count)
	case b.Promised || !b.RegisterTiles:
		return nil
	}
	return b.eitherWay(n, e, few, count)
}

// tileSide is the rows and the columns of a contraction's large tiles.
const tileSide = 128

// productParts returns into how many parts to cut a contraction, so that their tiles all run at once.
// A few more would leave a second wave, which takes as long as a full one.
func (b *splitter) productParts(n *flow.Node, e *ir.Expr) *ir.Expr {
	c, _ := b.ContractionOf(n.Axes, e)
	tiled := func(side []ir.Range) *ir.Expr {
		if points, fixed := b.Fixed(side); fixed && points > tileSide {
			return b.Times(b.CeilQuo(b.Points(side), b.Int(tileSide)), tileSide)
		}
		return b.Points(side)
	}
	results := b.Max(b.Product(b.Points(c.Batch), tiled(c.Rows), tiled(c.Cols)), b.Int(1))
	longest := b.Quo(b.Points(e.Ranges()), b.Int(int64(4*b.TermsPerPartial)))
	return b.Between(b.Min(b.Quo(b.Int(int64(4*b.BusyProduct)), results), longest), 1, b.MaxPartials)
}

// eitherWay splits a contraction into count parts at the dims where few holds, and leaves it whole at the others. Each way has its
// nodes, and those of the other then have no points. The whole sum's length has a switch as a factor, which its tiles take to be on.
//
//	t[i, j] = sum(parts[p, i, j] for p) for i in M * (1 - whole)
//	c[i, j] = select(few, t[i, j], sum(f(k) for k in K * whole))
func (b *splitter) eitherWay(n *flow.Node, e, few, count *ir.Expr) *ir.Expr {
	whole := b.Switch("whole", b.Not(few))
	parted, axes, ranges := b.Sub(b.Int(1), whole), slices.Clone(n.Axes), e.Ranges()
	axes[0].Hi, ranges[0].Hi = b.Derive("rows", b.Mul(axes[0].Hi, parted)), b.Mul(ranges[0].Hi, whole)

	part, chunk := b.chunkOf(e, b.Derive("parts", b.Select(few, count, b.Int(0))), b.chunkSize(n, e, count))
	finished := b.addPartial(n, axes, b.finish(e, b.addParts(n, part, chunk, n.Axes), b.Vars(n.Axes)))
	return b.Select(b.Eq(whole, b.Int(0)), b.Load(finished, b.Vars(n.Axes)...), b.Rebound(e, ranges))
}

// storeProducts stores all but the last of a node's contractions, where each gains more by large tiles of its own than that costs.
func (b *splitter) storeProducts(n *flow.Node) {
	if !b.RegisterTiles || b.Promised || b.FewestDispatches || !analysis.Storable(n.Axes) {
		return
	}
	large := slices.DeleteFunc(analysis.Reductions(n.Exprs()...), func(e *ir.Expr) bool {
		c, ok := b.ContractionOf(n.Axes, e)
		return !ok || !b.Speculatable(e) || !b.WantsOwnTiles(c, b.BusyProduct)
	})
	images := map[*ir.Expr]*ir.Expr{}
	for _, e := range large[:max(len(large)-1, 0)] {
		images[e] = b.Load(b.addPartial(n, n.Axes, e), b.Vars(n.Axes)...)
	}
	if len(images) > 0 {
		n.Rewrite(b.Replacer(images).Rewrite)
	}
}
