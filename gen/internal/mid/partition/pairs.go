package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// TilesPairs reports whether a schedule can tile the loops of exprs, at the points of axes, as all pairs.
type TilesPairs func(axes []ir.Range, exprs ...*ir.Expr) bool

// hasPairs reports whether the reduction e at the points of axes can be tiled as all pairs, in some form.
func (b *splitter) hasPairs(axes []ir.Range, e *ir.Expr) bool {
	return b.pairs(axes, e) != nil || b.rowsOf(axes, e) > 0
}

// pairs returns the reduction e in a form that tiles of all pairs can run at the points of axes, or nil.
func (b *splitter) pairs(axes []ir.Range, e *ir.Expr) *ir.Expr {
	if e = b.boxed(axes, e); b.PatternOf(axes, e) == analysis.Product || !b.tiles(axes, e) {
		return nil
	}
	return e
}

// boxed returns a reduction over a triangle as one over the box around it, with a condition. Tiles skip what that rules out.
//
//	sum(f(k) for k in i+1) for i in N    becomes    sum(f(k) for k in N if k < i+1)
func (b *splitter) boxed(axes []ir.Range, e *ir.Expr) *ir.Expr {
	r := e.Ranges()[0]
	if len(e.Bound) > 1 || (r.Lo.Has|r.Hi.Has) != 0 || !b.Exact(r.Lo) || !b.Exact(r.Hi) || !analysis.Storable(axes) {
		return e
	}
	for _, axis := range axes {
		// The box stops at end, and a row at below.
		var end *ir.Expr
		below := r.Hi
		if slope, offset := b.Analyzer.Affine(r.Hi, axis.Index); r.Lo.IsInt(0) && slope == 1 {
			end = b.Canonical(b.Add(offset, b.Plus(axis.Hi, -1)))
		} else if cut := slices.IndexFunc(r.Hi.Args, (*ir.Expr).OfDims); r.Lo.IsInt(0) && r.Hi.Op == ir.OpMin && cut >= 0 {
			if slope, _ := b.Step(r.Hi.Args[1-cut], axes, axis.Index); slope == 1 {
				end, below = r.Hi.Args[cut], r.Hi.Args[1-cut]
			}
		} else if slope, _ := b.Analyzer.Affine(r.Lo, axis.Index); slope == 1 && len(r.Lo.Free) == 1 && b.NotNegative(r.Lo) {
			end = r.Hi
		}
		if end != nil && end.OfDims() {
			box := ir.Range{Index: b.LoopIndex(r.Index.Name, b.Int(0), end).Var, Lo: b.Int(0), Hi: end}
			k := b.Var(box.Index)
			at := b.Subst(e.Bound, []*ir.Expr{k})
			inside := b.And(b.Apply(ir.OpLe, r.Lo, k), b.Apply(ir.OpLt, k, below))
			return b.ReduceOver(e, at.Apply(e.Body()), b.And(inside, at.Apply(e.Cond())), []ir.Range{box})
		}
	}
	return e
}

// rowsOf returns how many of e's ranges, with axes, are the rows of all pairs inside it, or 0.
// Each row's result is stored, so a dynamic number of rows must be no more than the elements of an operand.
func (b *splitter) rowsOf(axes []ir.Range, e *ir.Expr) int {
	for count := 1; count <= len(e.Bound); count++ {
		rows := slices.Concat(axes, e.Ranges()[:count])
		if !analysis.Storable(rows) || !b.Speculatable(e) || !b.Flattens(rows, e) || b.PatternOf(axes, e) == analysis.Product {
			break
		}
		inner := analysis.Reductions(b.peeled(e, count)...)
		if len(inner) > 0 && !slices.ContainsFunc(inner, func(e *ir.Expr) bool { return b.pairs(rows, e) == nil }) {
			return count
		}
	}
	return 0
}

func (b *splitter) peeled(e *ir.Expr, count int) []*ir.Expr {
	body, cond := b.Peel(e, count)
	return []*ir.Expr{body, cond}
}

// storeRows gives a node of its own to all pairs that are inside a reduction over their rows, and returns what is left of that.
//
//	u = sum(f(at[i], at[j]) for i, j)    becomes    t[i] = sum(f(at[i], at[j]) for j); u = sum(t[i] for i)
func (b *splitter) storeRows(n *flow.Node, e *ir.Expr) *ir.Expr {
	if b.FewestDispatches || b.pairs(n.Axes, e) != nil {
		return e
	}
	count := b.rowsOf(n.Axes, e)
	if count == 0 {
		return e
	}
	rows, parts, images := slices.Concat(n.Axes, e.Ranges()[:count]), b.peeled(e, count), map[*ir.Expr]*ir.Expr{}
	for _, inner := range analysis.Reductions(parts...) {
		row := b.Define(flow.Temp(partsName(n), inner.Type, ir.Extents(rows)), rows, inner, partsOrigin(n))
		b.splitAll(row)
		b.block.Add(row)
		images[inner] = b.Load(row.Out, b.Vars(rows)...)
	}
	replace := b.Replacer(images)
	return b.ReduceLike(e, replace.Rewrite(parts[0]), replace.Rewrite(parts[1]), e.Ranges()[:count]...)
}

// splitPairs divides the sources of all pairs among workgroups, if the rows are too few. It returns what stands for e.
func (b *splitter) splitPairs(n *flow.Node, e *ir.Expr) *ir.Expr {
	pairing, _ := b.PairingOf(n.Axes, e)
	rows := b.Max(b.Points(slices.Concat(pairing.Batch, pairing.Rows)), b.Int(1))
	// Lanes share the sources of a row, unless a contraction needs them for its own.
	wanted := b.BusyPoints
	if passes := b.WrittenOut(pairing); passes != nil && passes[0].Padded == nil {
		wanted /= 4
	}
	count := b.Min(b.CeilQuo(b.Int(int64(wanted)), rows), b.Quo(b.Expected(e.Ranges(), e), b.Int(int64(8*b.TermsPerPartial))))
	if count = b.Between(count, 1, b.MaxPartials); count.IsInt(1) || b.FewestDispatches {
		return b.Whole(e)
	}
	return b.chunked(n, e, count)
}
