package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// leastBlocks is how many blocks a row must have for each result of a search, since a block that wins is computed again without tiles.
const leastBlocks = 64

// Search finds the top K of a product's rows without storing it. They lie in the K blocks whose best are the best,
// so tiles keep one key for each block, and only the blocks that win are computed again.
//
//	topk(s, K)    becomes    b = the places of topk(max of each block of s, K); topk(s in the blocks b, K)
func Search(p *flow.Program, machine *target.Machine, tiles TilesPairs) {
	if !machine.RegisterTiles || p.Promised || p.FewestDispatches {
		return
	}
	for _, block := range flow.Blocks(p.Items) {
		b, nodes := &splitter{Program: p, Machine: machine, block: block, tiles: tiles}, block.Nodes
		block.Rebuild(func(n *flow.Node) {
			if n.Row.Op == flow.TopK {
				b.search(n, nodes)
			}
			block.Add(n)
		})
		block.Prune()
	}
}

func (b *splitter) search(n *flow.Node, nodes []*flow.Node) {
	along, batch, kept := n.Row.Along(), n.Row.Batch(), n.Out.Shape[len(n.Out.Shape)-1]
	names := &namer{Spec: b.Spec, block: b.block, reader: n}
	key, size := names.expandScores(n.Value.Args[0], along.Index, maxNames), b.Int(int64(b.SearchBlock))
	short := b.Less(along.Hi, b.Int(int64(leastBlocks*b.SearchBlock*b.Greatest(kept))))
	if short.IsBool(true) || b.Greatest(kept) > b.SearchBlock || !along.Hi.OfDims() || key.Type != plan.U32 || hasFault(key) || !analysis.HasLoops(key) || !b.onlyFor(n, names.scores, nodes) {
		return
	}
	keyAt := func(position *ir.Expr) *ir.Expr { return b.At([]ir.Range{along}, []*ir.Expr{position}).Apply(key) }
	// A dynamic length has both ways, and the dims leave one without points.
	unless := func(name string, cond, extent *ir.Expr) *ir.Expr {
		if cond.IsBool(false) {
			return extent
		}
		return b.Derive(name, b.When(b.Not(cond), extent))
	}
	blocks, ranks := unless("blocks", short, b.CeilQuo(along.Hi, size)), unless("ranks", short, kept)
	block, j := b.Index("block", b.Int(0), blocks), b.Index("j", b.Int(0), size)
	within, position := ir.Range{Index: j.Var, Lo: b.Int(0), Hi: size}, b.Add(b.Mul(block, size), j)
	axes := append(slices.Clip(batch), ir.Range{Index: block.Var, Lo: b.Int(0), Hi: blocks})
	// The least key is the best.
	best := b.Reduce(ir.Min, keyAt(position), b.Less(position, along.Hi), within)
	if !b.tiles(axes, best) {
		return
	}
	stored := func(ranges []ir.Range, value *ir.Expr) *ir.Buffer {
		part := b.Define(flow.Temp(partsName(n), value.Type, ir.Extents(ranges)), ranges, value, partsOrigin(n))
		part.Partial, part.Inlined = true, names.rules()
		b.block.Add(part)
		return part.Out
	}
	// addRows adds a node that works along the last axis of some keys, and gives its K results.
	addRows := func(op flow.RowOp, twin, length *ir.Expr, keys func(at []*ir.Expr) *ir.Expr) []*ir.Buffer {
		row, k := b.NewRows(op, batch, length)
		row.Twin, row.Bits = twin, 32
		node := b.NewAlong(partsName(n), append(ir.Extents(batch), kept), row, b.Tuple(keys(append(b.Vars(batch), k)), k), partsOrigin(n))
		b.block.Add(node)
		return node.Results()
	}
	bests := stored(axes, best)
	winners := addRows(flow.TopK, n.Row.Twin, blocks, func(at []*ir.Expr) *ir.Expr { return b.Load(bests, at...) })[1]
	// Ties go by position, so the blocks take their order in the row again. The -1 of a missing one comes last.
	ordered := addRows(flow.Sort, nil, kept, func(at []*ir.Expr) *ir.Expr { return b.Convert(plan.U32, b.Load(winners, at...)) })[0]
	candidate := func(rank, j *ir.Expr) (position, valid *ir.Expr) {
		block := b.Convert(plan.I32, b.Load(ordered, append(b.Vars(batch), rank)...))
		position = b.Add(b.Mul(b.Max(b.Min(block, b.Plus(blocks, -1)), b.Int(0)), size), j)
		return position, b.And(b.Not(b.Less(block, b.Int(0))), b.Less(position, along.Hi))
	}
	rank := b.Index("rank", b.Int(0), ranks)
	position, _ = candidate(rank, j)
	keys := stored(append(slices.Clip(batch), ir.Range{Index: rank.Var, Lo: b.Int(0), Hi: ranks}, within), keyAt(b.Min(position, b.Plus(along.Hi, -1))))

	row, k := b.NewRows(flow.TopK, batch, b.Select(short, along.Hi, b.Mul(kept, size)))
	position, valid := candidate(b.Quo(k, size), b.Rest(k, size))
	pair := b.Tuple(b.Load(keys, append(b.Vars(batch), b.Quo(k, size), b.Rest(k, size))...), position)
	n.Row.Domain, n.Value = row.Domain, b.Select(valid, pair, b.Tuple(b.Identity(ir.OpMin, plan.U32), b.Int(-1)))
	if !short.IsBool(false) {
		all := ir.Range{Lo: b.Int(0), Hi: unless("length", b.Not(short), along.Hi)}
		all.Index = b.Index("n", all.Lo, all.Hi).Var
		whole := stored(append(slices.Clip(batch), all), keyAt(b.Var(all.Index)))
		n.Value = b.Select(short, b.Tuple(b.Load(whole, append(b.Vars(batch), k)...), k), n.Value)
	}
}

// onlyFor reports whether nothing but reader and the tables themselves needs any of them.
func (b *splitter) onlyFor(reader *flow.Node, tables, nodes []*flow.Node) bool {
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *flow.Node) bool { return n == reader || slices.Contains(tables, n) })
	needed := analysis.Buffers(flow.Exprs(others)...)
	for _, n := range others {
		needed = append(needed, n.Bases()...)
	}
	for _, exit := range b.block.Exits {
		needed = append(needed, exit.Value)
	}
	return !slices.ContainsFunc(tables, func(table *flow.Node) bool { return slices.Contains(needed, table.Out) })
}
