package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// mostLegs bounds the shaders of a relay, and mostRelayed the elements that it stores.
	mostLegs    = 4
	mostRelayed = 1 << 26
	// legStep keeps a leg to whole slabs of a tile.
	legStep = 32
)

// relay gives each block of a large f32 contraction a dispatch, which adds to the sum that the one before has stored:
//
//	c = sum(f(k) for k in 2048)    becomes    t = sum(f(k) for k in 1024); c = t + sum(f(k + 1024) for k in 1024)
//
// That traffic hides behind the arithmetic. Blocks inside one kernel take so many
// registers that an H100 runs it a seventh slower. It returns nil if e stays whole.
func (b *splitter) relay(n *flow.Node, e *ir.Expr) *ir.Expr {
	ranges := e.Ranges()
	depth, fixed := b.Fixed(ranges)
	if !b.RegisterTiles || b.Promised || !fixed || depth <= target.TileTerms || e.Reduction != ir.Sum || e.Type != plan.F32 || !b.HasAtMost(n.Axes, mostRelayed) {
		return nil
	}
	length, _ := b.Fixed(ranges[:1])
	longest := target.TileTerms / (depth / length)
	if length > mostLegs*longest {
		return nil
	}
	leg := func(first, size int) *ir.Expr {
		k := b.Index("k", b.Int(0), b.Int(int64(size)))
		at := b.At(ranges[:1], []*ir.Expr{b.Plus(k, first)})
		own := slices.Concat([]ir.Range{{Index: k.Var, Lo: b.Int(0), Hi: b.Int(int64(size))}}, ranges[1:])
		return b.ReduceOver(e, at.Apply(e.Body()), at.Apply(e.Cond()), own)
	}
	legs := (length + longest - 1) / longest
	size := min((length+legs*legStep-1)/(legs*legStep)*legStep, longest)
	sum := leg(0, size)
	for first := size; first < length; first += size {
		sum = b.Add(b.Load(b.addPartial(n, n.Axes, sum), b.Vars(n.Axes)...), leg(first, min(size, length-first)))
	}
	return sum
}
