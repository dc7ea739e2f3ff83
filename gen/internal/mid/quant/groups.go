package quant

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// A group is the elements that share some bytes of a block: runs of a length, which start a stride apart.
type group struct{ runs, length, stride int }

// span is the number of neighbouring elements that consist of whole groups.
func (g group) span() int { return g.runs * g.stride }

// Group has each reduction along the rows of a quantised buffer take a group of elements at each of its points.
// Those then share their words and scales, and lie at constant bits.
//
//	sum(w[i, k] * x[k] for k in K)    becomes    sum(w[i, 8*g] * x[8*g] + ... + w[i, 8*g+7] * x[8*g+7] for g in K/8)
//
// Only the order of the terms changes. A scale is not taken out of its group's sum, where an infinite one would hide a NaN.
// A product of matrices stays as it is on a machine whose tiles decode each element once for many results.
func Group(p *flow.Program, machine *target.Machine) {
	g := grouper{p.Spec, map[*ir.Expr]*ir.Expr{}}
	for _, block := range flow.Blocks(p.Items) {
		for _, n := range block.Nodes {
			images := map[*ir.Expr]*ir.Expr{}
			for _, e := range analysis.Reductions(n.Exprs()...) {
				load := rowLoad(n, e)
				if load == nil || machine.RegisterTiles && p.PatternOf(n.Axes, e) == analysis.Product {
					continue
				}
				quiet, checks := g.withoutChecks(p.Project(e, 0))
				if image := g.grouped(quiet, load, servesOne(p.Spec, n, load)); image != nil {
					images[e] = g.checked(p.Project(image, int(e.Bits)), checks)
				}
			}
			if len(images) > 0 {
				n.Rewrite(p.Replacer(images).Rewrite)
			}
		}
	}
}

// rowLoad returns the quantised load with the largest blocks, of those through which each point of n reduces a row of its own.
func rowLoad(n *flow.Node, e *ir.Expr) (found *ir.Expr) {
	if n.Kind == flow.Along || !analysis.Regular(e.Ranges()) || e.Cond().UsesAny(e.Bound) ||
		slices.ContainsFunc(analysis.Loops(e.Body()), func(inner *ir.Expr) bool { return inner.UsesAny(e.Bound) }) {
		return nil
	}
	for _, load := range analysis.Loads(e.Body()) {
		typ := load.Buffer.Type
		if typ.IsQuantised() && load.UsesAny(ir.Indexes(n.Axes)) && load.Args[len(load.Args)-1].Uses(e.Bound[len(e.Bound)-1]) &&
			(found == nil || typ.Size() > found.Buffer.Type.Size()) {
			found = load
		}
	}
	return found
}

// servesOne reports whether each element of a load is decoded for only one of n's points.
func servesOne(s *flow.Spec, n *flow.Node, load *ir.Expr) bool {
	return !slices.ContainsFunc(n.Axes, func(axis ir.Range) bool { return !load.Uses(axis.Index) && !s.HasAtMost([]ir.Range{axis}, 1) })
}

type grouper struct {
	*flow.Spec
	// done keeps the components of a tuple in one loop.
	done map[*ir.Expr]*ir.Expr
}

// mostCopied bounds the nodes of a term that is written out for each element of a group.
const mostCopied = 64

// grouped returns e over the groups of a load, or nil unless it runs along whole ones.
// Pairs of blocks leave no registers for several vectors, so they need a load that serves one point alone.
func (g grouper) grouped(e, load *ir.Expr, alone bool) *ir.Expr {
	if image := g.done[e]; image != nil {
		return image
	}
	format, block := formats[load.Buffer.Type], load.Buffer.Type.Block()
	shape := format.group
	body, ranges, offset := g.alongRow(e, load.Args[len(load.Args)-1])
	row := ranges[len(ranges)-1]
	size := analysis.CostWhere(func(part *ir.Expr) bool { return part.Uses(row.Index) }, body).Nodes
	whole := func(n int) bool { return g.MultipleOf(offset, n) && g.IsMultiple(row.Hi, n) }
	if offset == nil || !row.Hi.OfDims() || !whole(shape.span()) || size > mostCopied {
		return nil
	}
	blocks := 1
	if format.paired && alone && whole(2*block) {
		blocks = 2
	}
	inSpan := g.Int(int64(shape.stride / shape.length))
	count := g.Mul(g.Quo(g.Points([]ir.Range{row}), g.Int(int64(blocks*shape.span()))), inSpan)
	index := g.Index("group", g.Int(0), count)
	index.Var.Group = true
	start := func(n *ir.Expr) *ir.Expr {
		return g.Add(g.Times(g.Quo(n, inSpan), shape.span()), g.Times(g.Rest(n, inSpan), shape.length))
	}
	first := start(index)
	if inBlock := g.Int(int64(block / shape.runs / shape.length)); blocks > 1 {
		first = g.Add(g.Times(g.Quo(index, inBlock), blocks*block), start(g.Rest(index, inBlock)))
	}

	// The terms join one by one, so that each product contracts to a multiply-add.
	var joined *ir.Expr
	for run := range blocks * shape.runs {
		for i := range shape.length {
			term := g.At([]ir.Range{row}, []*ir.Expr{g.Plus(first, run/shape.runs*block+run%shape.runs*shape.stride+i)}).Apply(body)
			if joined != nil {
				term = g.Join(g.CombinerOf(e), joined, term)
			}
			joined = term
		}
	}
	ranges[len(ranges)-1] = ir.Range{Index: index.Var, Lo: g.Int(0), Hi: count}
	g.done[e] = g.ReduceLike(e, joined, e.Cond(), ranges...)
	return g.done[e]
}

// alongRow returns e's body and ranges in a form in which sub is the last index plus an offset. That is nil if there is no such form.
// Ranges that together run along the row become one, as do the h and d of w[i, h*D + d].
func (g grouper) alongRow(e, sub *ir.Expr) (body *ir.Expr, ranges []ir.Range, offset *ir.Expr) {
	ranges = e.Ranges()
	for from := range ranges {
		merged := ranges[from:]
		offset = g.Canonical(g.Sub(sub, g.Flatten(g.Vars(merged), ir.Extents(merged))))
		switch {
		case offset.UsesAny(ir.Indexes(merged)):
			continue
		case len(merged) == 1:
			return e.Body(), ranges, offset
		case !g.Inside(sub, g.Points(merged)).IsBool(true) && !g.Exact(sub):
			continue
		}
		k := g.Index("k", g.Int(0), g.Points(merged))
		body = g.Replacer(map[*ir.Expr]*ir.Expr{sub: g.Add(offset, k)}).Rewrite(e.Body())
		body = g.At(merged, g.Unflatten(k, ir.Extents(merged))).Apply(body)
		return body, append(ranges[:from], ir.Range{Index: k.Var, Lo: g.Int(0), Hi: g.Points(merged)}), offset
	}
	return e.Body(), ranges, nil
}
