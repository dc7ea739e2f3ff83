package partition

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// chunkRecurrence divides the rows of an affine recurrence, if they are too few. One node composes
// the steps of each chunk, and a short recurrence over those gives the value with which each ends.
func (b *splitter) chunkRecurrence(n *flow.Node) {
	row, step := n.Row, b.Affine(n)
	if step == nil {
		return
	}
	length, batch := row.Along().Hi, row.Batch()
	count, size := b.chunksOf(batch, length, row.Across() && !b.HasAtMost(row.Domain[len(batch):], shortAcross))
	if count.IsInt(1) {
		return
	}
	// A single chunk needs no summary.
	shape := row.Point(ir.Extents(batch), b.Select(b.Less(b.Int(1), count), count, b.Int(0)))
	summarising := flow.Row{Op: flow.Summary, Domain: row.Domain, Axis: row.Axis, Reversed: row.Reversed}
	summary := b.NewAlong(n.Out.Name+".parts", shape, summarising, step, n.For(flow.ForScan))
	summary.Chunks = flow.Chunks{Count: shape[row.Axis], Size: size}
	b.block.Add(summary)

	row.Domain = summary.Axes
	ends := b.NewAlong(n.Out.Name+".ends", shape, row, b.ApplyAffine(b.LoadAll(summary.Results(), summary.Subs), b.Var(row.Taps[0].Var)), summary.Origin)
	ends.Chunks = flow.Chunks{Count: b.Int(1), Size: shape[row.Axis], Seed: n.Chunks.Seed}
	b.block.Add(ends)

	chunk := b.Index("chunk", b.Int(0), count)
	before := b.Plus(chunk, -1)
	if row.Reversed {
		before = b.Plus(chunk, 1)
	}
	seed := b.Select(b.Inside(before, count), b.Load(ends.Out, row.Point(b.Vars(batch), before)...), n.Chunks.Seed)
	n.Chunks = flow.Chunks{Index: chunk.Var, Count: count, Size: size, Seed: seed}
}

// shortAcross is the number of columns up to which they are too few to give a subgroup its lanes.
const shortAcross = 16

// chunkTopK has several workgroups each find the best of a part of a row, if rows are too few. The node then picks among those.
func (b *splitter) chunkTopK(n *flow.Node) {
	batch, length, kept := n.Row.Batch(), n.Row.Along().Hi, n.Out.Shape[len(n.Out.Shape)-1]
	// A chunk must be far longer than what it keeps.
	least := max(b.ScanChunk, 16*b.Greatest(kept))
	count := b.Between(b.Min(b.Quo(b.Int(int64(b.MaxPartials)), b.Max(b.Points(batch), b.Int(1))), b.Quo(length, b.Int(int64(least)))), 1, b.MaxPartials)
	if count.IsInt(1) || b.FewestDispatches {
		return
	}
	parts := b.NewAlong(n.Out.Name+".parts", append(ir.Extents(batch), count, kept), n.Row, n.Value, n.For(flow.ForReduction))
	parts.Chunks = flow.Chunks{Count: count, Size: b.Times(b.CeilQuo(length, b.Times(count, target.ScanTile)), target.ScanTile)}
	b.block.Add(parts)
	row, k := b.NewRows(flow.TopK, batch, b.Mul(count, kept))
	n.Row.Domain, n.Value = row.Domain, b.LoadAll(parts.Results(), append(b.Vars(batch), b.Quo(k, kept), b.Rest(k, kept)))
}
