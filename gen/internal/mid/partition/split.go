// Package partition divides a program's work for one kind of hardware: it splits the reductions and scans that
// have too few results to keep that busy, and gives a dispatch several passes of a stencil.
//
//	t = sum(x[k] for k)    becomes    parts[p] = (the sum of some of x); t = sum(parts[p] for p)
package partition

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// fewResults is the number of results up to which each gets an accumulator of its own.
const fewResults = 16

// A splitter rebuilds one block.
type splitter struct {
	*flow.Program
	*target.Machine
	block  *flow.Block
	tiles  TilesPairs
	totals map[totalKey]*flow.Node
	// idle is where the rows that have stayed whole are few and long.
	idle *ir.Expr
}

type totalKey struct {
	reduction       *ir.Expr
	unit, workgroup int
}

// Split adds the nodes for partial results, and leaves in each reduction's place what finishes them.
// It returns the dims at which it would have done better with FewRows.
func Split(p *flow.Program, machine *target.Machine, tiles TilesPairs) (idle *ir.Expr) {
	idle = p.Bool(false)
	for _, block := range flow.Blocks(p.Items) {
		b := &splitter{p, machine, block, tiles, map[totalKey]*flow.Node{}, idle}
		block.Rebuild(func(n *flow.Node) {
			switch {
			case n.Kind == flow.Scan:
				b.chunkScan(n)
			case n.Row.Op == flow.Recurrence:
				b.chunkRecurrence(n)
			case n.Row.Op == flow.TopK:
				b.chunkTopK(n)
			case n.Kind != flow.Along:
				b.splitAll(n)
				b.storeProducts(n)
				b.unrollScatter(n)
			}
			block.Add(n)
		})
		idle = b.idle
	}
	return idle
}

// mayBeFew reports whether a dynamic number of rows is taken to be few. If it is not, it notes the dims at which that is a mistake.
func (b *splitter) mayBeFew(rows []ir.Range, length *ir.Expr) bool {
	// Near the limits, more dispatches would gain too little.
	most, least := b.BusyRows/2, 4*b.LongRow
	fixed, _ := b.Fixed(slices.DeleteFunc(slices.Clone(rows), func(r ir.Range) bool { return r.Hi.Op != ir.OpConst }))
	few := b.And(b.Less(b.Points(rows), b.Int(int64(most+1))), b.Less(b.Int(int64(least-1)), length))
	if fixed > most || few.IsBool(false) || !few.OfDims() {
		return false
	}
	b.idle = b.Or(b.idle, few)
	return b.FewRows
}

func (b *splitter) splitAll(n *flow.Node) {
	roots := []*ir.Expr{n.Cond}
	if n.Cond.IsBool(true) {
		roots = append(roots, n.Value)
	}
	always := analysis.Always(ir.HasReduce, roots...)
	images := map[*ir.Expr]*ir.Expr{}
	for _, e := range analysis.Reductions(n.Exprs()...) {
		// Partial results are computed at every point, so they must not fault where a guard would skip them.
		if images[e] != nil || !always[e] && e.Has&ir.HasFault != 0 {
			continue
		}
		if finish := b.split(n, b.Project(e, 0)); finish != nil {
			for i, component := range finish.Components() {
				images[b.Project(e, i)] = component
			}
		}
	}
	if len(images) > 0 {
		n.Rewrite(b.Replacer(images).Rewrite)
	}
}

// split adds the nodes for e's partial results and returns what finishes them, or nil if e stays whole.
func (b *splitter) split(n *flow.Node, e *ir.Expr) *ir.Expr {
	if !analysis.Storable(n.Axes) {
		return nil
	}
	if att, ok := b.AttentionOf(n.Axes, e); ok {
		return b.splitAttention(n, att)
	}
	if paired := b.pairs(n.Axes, e); paired != nil && n.Workgroup == 0 && (b.RegisterTiles || paired == e) {
		return b.splitPairs(n, paired)
	}
	if boxed := b.boxed(n.Axes, e); boxed != e && b.RegisterTiles && n.Workgroup == 0 && b.PatternOf(n.Axes, boxed) == analysis.Product {
		return cmp.Or(b.split(n, boxed), boxed)
	}
	if rest := b.storeRows(n, e); rest != e {
		return cmp.Or(b.split(n, rest), b.Whole(rest))
	}
	ranges := e.Ranges()
	if !analysis.Regular(ranges[:1]) || len(n.Axes) > 0 && !analysis.Storable(ranges) {
		return b.splitOpen(n, e)
	}
	nested := analysis.HasLoops(e.Body(), e.Cond()) || !analysis.Regular(ranges)
	if len(n.Axes) == 0 {
		if b.HasAtMost(ranges, b.Recomputable) && !nested || b.HasAtMost(ranges, 1) {
			return nil
		}
		return b.total(n, e, partsName(n))
	}
	if b.FewestDispatches || !b.Flattens(ranges, e.Body(), e.Cond()) || len(e.Free) == 0 {
		return nil
	}
	long := !b.HasAtMost(ranges, b.LongRow-1)
	if b.HasAtMost(n.Axes, fewResults) && long && !nested {
		return b.totalEach(n, e)
	}
	length, count := b.Points(ranges), b.Int(1)
	switch pattern := b.PatternOf(n.Axes, e); {
	case pattern == analysis.Columns && !b.HasAtMost(slices.Concat(n.Axes, ranges), 2*b.BusyPoints):
		count = b.parts(n, b.BusyPoints, length, b.TermsPerPartial)
	case pattern == analysis.Product:
		return b.splitProduct(n, e)
	case pattern == analysis.Sweep && long && b.hasFewResults(n, e):
		count = b.parts(n, b.BusyPoints, length, 4*b.TermsPerPartial)
	case long && (b.HasAtMost(n.Axes, b.BusyRows) || b.mayBeFew(n.Axes, length)):
		count = b.parts(n, b.MaxPartials, length, b.Recomputable)
	}
	if count.IsInt(1) {
		return nil
	}
	return b.chunked(n, e, count)
}

// hasFewResults reports whether the results of n are too few to keep a machine busy, or are likely to be: they grow with fewer dims than e does.
func (b *splitter) hasFewResults(n *flow.Node, e *ir.Expr) bool {
	degree := func(ranges []ir.Range) int {
		return len(slices.DeleteFunc(ir.Extents(ranges), func(extent *ir.Expr) bool { return extent.Op == ir.OpConst }))
	}
	return b.HasAtMost(n.Axes, b.BusyPoints/16) || degree(n.Axes) > 0 && degree(n.Axes) < degree(e.Ranges())
}

// parts returns into how many parts to cut a reduction, so that n has about wanted partial results in all, each of at least terms.
func (b *splitter) parts(n *flow.Node, wanted int, length *ir.Expr, terms int) *ir.Expr {
	enough := b.CeilQuo(b.Int(int64(wanted)), b.Max(b.Points(n.Axes), b.Int(1)))
	return b.Between(b.Min(enough, b.Quo(length, b.Int(int64(terms)))), 1, b.MaxPartials)
}

// splitOpen is split for one range that all points share, and whose length a param or a buffer gives.
// The axis that it runs along decides the number of parts, and the device their size.
func (b *splitter) splitOpen(n *flow.Node, e *ir.Expr) *ir.Expr {
	r, capacities := e.Ranges()[0], b.ExtentsAlong(e, e.Bound[0])
	if b.FewestDispatches || len(e.Bound) > 1 || len(r.Lo.Free)+len(r.Hi.Free) > 0 || len(capacities) == 0 || len(e.Free) == 0 && len(n.Axes) > 0 {
		return nil
	}
	capacity, count := capacities[0], b.Int(1)
	whole := []ir.Range{{Index: r.Index, Lo: b.Int(0), Hi: capacity}}
	switch pattern := b.PatternOf(n.Axes, b.Rebound(e, whole)); {
	case b.HasAtMost(slices.Concat(n.Axes, whole), 2*b.BusyPoints) || pattern == analysis.Product:
	case pattern == analysis.Columns:
		// Lanes cannot share a range of unknown length, so there are more parts than split would make.
		count = b.parts(n, 4*b.BusyPoints, capacity, b.TermsPerPartial)
	case b.Greatest(capacity) >= b.LongRow && (b.HasAtMost(n.Axes, b.BusyRows) || b.mayBeFew(n.Axes, capacity)):
		count = b.parts(n, b.MaxPartials, capacity, b.Recomputable)
	}
	if count.IsInt(1) {
		return nil
	}
	if analysis.Regular(e.Ranges()) {
		return b.chunked(n, e, count)
	}
	length, p := b.Max(b.Length(r.Lo, r.Hi), b.Int(0)), b.Index("chunk", b.Int(0), count)
	size := b.CeilQuo(length, count)
	done := b.Min(b.Mul(p, size), length)
	r.Lo = b.Add(r.Lo, done)
	r.Hi = b.Add(r.Lo, b.Min(size, b.Sub(length, done)))
	return b.finish(e, b.addParts(n, b.Rebound(e, []ir.Range{r}), ir.Range{Index: p.Var, Lo: b.Int(0), Hi: count}, n.Axes), b.Vars(n.Axes))
}
