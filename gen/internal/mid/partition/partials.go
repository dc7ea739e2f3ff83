package partition

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

func partsName(n *flow.Node) string {
	if n.Kind == flow.Scan {
		return n.Out.Name + ".parts"
	}
	return n.Variable + ".parts"
}

func partsOrigin(n *flow.Node) flow.Origin {
	if n.Kind == flow.Scan {
		return n.For(flow.ForScan)
	}
	return n.For(flow.ForReduction)
}

// total adds a Total for a reduction without free indexes, and returns what finishes it.
func (b *splitter) total(n *flow.Node, e *ir.Expr, name string) *ir.Expr {
	key := totalKey{e, n.Unit, n.Workgroup}
	if b.totals[key] == nil {
		b.totals[key] = b.addTotal(n, e, name, []*ir.Expr{b.newParts()})
	}
	return b.finish(e, b.totals[key].Results(), nil)
}

// newParts returns the number of workgroups that share a Total, which is known once its kernel is.
func (b *splitter) newParts() *ir.Expr {
	parts := &ir.Dim{Name: "parts"}
	b.LimitDim(parts, b.MaxPartials)
	return b.Dim(parts)
}

func (b *splitter) addTotal(n *flow.Node, e *ir.Expr, name string, shape []*ir.Expr) *flow.Node {
	ranges := e.Ranges()
	if !analysis.Regular(ranges) || !b.Flattens(ranges, e.Body(), e.Cond()) {
		ranges = ranges[:1]
	}
	value, cond := b.Peel(e, len(ranges))
	axes, coords := b.Axes(ir.Extents(ranges))
	total := &flow.Node{
		Kind: flow.Total, Out: flow.Temp(name, value.Type, shape), Axes: axes,
		Reduction: e.Reduction, Value: value, Cond: cond, Origin: partsOrigin(n),
	}
	total.Rewrite(b.At(ranges, coords).Apply)
	total.AddOthers()
	b.block.Add(total)
	return total
}

// ownBuffers is the number of results up to which each has a buffer of partial results, and so can be finished where it is read.
const ownBuffers = 4

// totalColumns is totalEach with a column of one buffer for each result, since a kernel can bind only so many.
func (b *splitter) totalColumns(n *flow.Node, e *ir.Expr, points int) *ir.Expr {
	extents, shape := ir.Extents(n.Axes), []*ir.Expr{b.newParts(), b.Int(int64(points))}
	var filled *ir.Buffer
	for point := range points {
		at := b.Int(int64(point))
		total := b.addTotal(n, b.At(n.Axes, b.Unflatten(at, extents)).Apply(e), partsName(n), shape)
		total.Subs, total.Base, filled = []*ir.Expr{at}, filled, total.Out
	}
	return b.finish(e, []*ir.Buffer{filled}, []*ir.Expr{b.Flatten(b.Vars(n.Axes), extents)})
}

// totalEach gives each of a few results its own Total, so that all come from one pass.
func (b *splitter) totalEach(n *flow.Node, e *ir.Expr) *ir.Expr {
	points, _ := b.Fixed(n.Axes)
	if points > ownBuffers && e.Body().Op != ir.OpTuple {
		return b.totalColumns(n, e, points)
	}
	extents := ir.Extents(n.Axes)
	flat, result := b.Flatten(b.Vars(n.Axes), extents), b.When(b.Bool(false), e.Body())
	for point := range points {
		at := b.Int(int64(point))
		finish := b.total(n, b.At(n.Axes, b.Unflatten(at, extents)).Apply(e), fmt.Sprint(partsName(n), point))
		result = b.Select(b.Eq(flat, at), b.Map(finish, func(_ int, component *ir.Expr) *ir.Expr {
			one := b.Define(flow.Temp(n.Out.Name, component.Type, nil), nil, component, n.Origin)
			b.block.Add(one)
			return b.Load(one.Out)
		}), result)
	}
	return result
}

// chunked adds count partial results for each point of n, and returns what finishes them.
func (b *splitter) chunked(n *flow.Node, e, count *ir.Expr) *ir.Expr {
	part, chunk := b.chunkOf(e, count, b.chunkSize(n, e, count))
	return b.finish(e, b.addParts(n, part, chunk, n.Axes), b.Vars(n.Axes))
}

// chunkSize returns the points of e in each of count chunks: a number of whole runs.
func (b *splitter) chunkSize(n *flow.Node, e, count *ir.Expr) *ir.Expr {
	run := target.Vector
	if b.IsNarrowProduct(n.Axes, e) {
		run = target.RunBytes
	}
	return b.Times(b.CeilQuo(b.Points(e.Ranges()), b.Times(count, run)), run)
}

// chunkOf returns e over one chunk of its points, and the range of chunks.
func (b *splitter) chunkOf(e, count, size *ir.Expr) (part *ir.Expr, chunk ir.Range) {
	p, k := b.Index("chunk", b.Int(0), count), b.Index("k", b.Int(0), size)
	flat := b.Add(b.Mul(p, size), k)
	at := b.At(e.Ranges(), b.Unflatten(flat, ir.Extents(e.Ranges())))
	cond := b.And(b.Less(flat, b.Points(e.Ranges())), at.Apply(e.Cond()))
	part = b.ReduceOver(e, at.Apply(e.Body()), cond, []ir.Range{{Index: k.Var, Lo: b.Int(0), Hi: size}})
	return part, ir.Range{Index: p.Var, Lo: b.Int(0), Hi: count}
}

// addParts stores each component of the reduction part, for each chunk and each point of axes.
func (b *splitter) addParts(n *flow.Node, part *ir.Expr, chunk ir.Range, axes []ir.Range) (parts []*ir.Buffer) {
	for _, component := range b.Whole(part).Components() {
		parts = append(parts, b.addPartial(n, append([]ir.Range{chunk}, axes...), component))
	}
	return parts
}

// addPartial stores a value that helps to compute n.
func (b *splitter) addPartial(n *flow.Node, ranges []ir.Range, value *ir.Expr) *ir.Buffer {
	partial := b.Define(flow.Temp(partsName(n), value.Type, ir.Extents(ranges)), ranges, value, partsOrigin(n))
	partial.Partial = true
	b.block.Add(partial)
	return partial.Out
}

// finish combines parts[p, subs] over p, as the reduction e combines its points.
func (b *splitter) finish(e *ir.Expr, parts []*ir.Buffer, subs []*ir.Expr) *ir.Expr {
	ranges, coords := b.InnerRanges(parts[0].Shape[:1])
	return b.Whole(b.Reduce(e.Reduction, b.LoadAll(parts, append(coords, subs...)), b.Bool(true), ranges...))
}
