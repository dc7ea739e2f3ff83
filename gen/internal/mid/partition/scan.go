package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// In a scan across columns each invocation combines all chunks before its own, so they are few and not short.
	mostColumnChunks = 128
	leastColumnChunk = 32
)

// chunkScan decides how many workgroups share each row of a scan, and adds the nodes that total each chunk.
func (b *splitter) chunkScan(n *flow.Node) {
	batch := n.Axes[:len(n.Axes)-1]
	count, size := b.chunksOf(batch, n.Chunks.Size, n.Chunks.Across)
	if count.IsInt(1) {
		return
	}
	part, chunk := b.chunkOf(b.Reduce(n.Reduction, n.Value, b.Bool(true), n.Axes[len(batch)]), count, size)
	totals := b.addParts(n, part, chunk, batch)

	own, _ := b.InnerRanges([]*ir.Expr{count, count})
	mine, other := b.Var(own[1].Index), b.Var(own[0].Index)
	seed := b.Reduce(n.Reduction, b.LoadAll(totals, append([]*ir.Expr{other}, b.Vars(batch)...)), b.Less(other, mine), own[0])
	n.Chunks = flow.Chunks{Index: mine.Var, Count: count, Size: size, Seed: b.Whole(seed), Across: n.Chunks.Across}
}

// chunksOf returns into how many chunks of what size to cut rows that must be run through in order.
func (b *splitter) chunksOf(batch []ir.Range, length *ir.Expr, across bool) (count, size *ir.Expr) {
	count, tile := b.Int(1), target.ScanTile
	switch rows, fixed := b.Fixed(batch); {
	case b.FewestDispatches && len(batch) > 0, across && b.HasAtMost(append(slices.Clip(batch), ir.Range{Lo: b.Int(0), Hi: length}), b.BusyPoints):
	case across:
		enough := b.CeilQuo(b.Int(int64(2*b.BusyPoints)), b.Max(b.Points(batch), b.Int(1)))
		count, tile = b.Between(b.Min(enough, b.Quo(length, b.Int(leastColumnChunk))), 1, mostColumnChunks), 1
	case fixed && rows > 0:
		count = b.Between(b.Quo(length, b.Int(int64(b.ScanChunk))), 1, max(b.MaxPartials/rows, 1))
	case !fixed && b.mayBeFew(batch, length):
		enough := b.Quo(b.Int(int64(b.MaxPartials)), b.Max(b.Points(batch), b.Int(1)))
		count = b.Between(b.Min(enough, b.Quo(length, b.Int(int64(b.ScanChunk)))), 1, b.MaxPartials)
	}
	if count.IsInt(1) {
		return count, length
	}
	return count, b.Times(b.CeilQuo(length, b.Times(count, tile)), tile)
}
