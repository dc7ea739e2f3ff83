package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A Pairing is reductions in which every row meets every source: no load depends on both, so each serves many terms.
// The sources are the points of a reduction's ranges.
//
//	pull[i, c] = sum(f(at[i], at[j]) * (at[j, c] - at[i, c]) for j)    has the rows i, the sources j and the jam c
type Pairing struct {
	// The sources depend on Batch and may on Jam, whose few points share the rest of their work.
	Batch, Rows, Jam []ir.Range
	// Passes has the reductions that one loop over the sources can run, after those whose results they need.
	Passes [][]*ir.Expr
}

const (
	// MaxJammed bounds the points of a Pairing's jam, and maxPairPasses its loops.
	MaxJammed     = 16
	maxPairPasses = 3
	// A term that is written out has inner reductions of at most maxWrittenOut points, and maxTermSize nodes in all.
	maxWrittenOut = 64
	maxTermSize   = 1200
	// PaddedDepth is the points to which an inner reduction over a dynamic dim is written out.
	PaddedDepth = 48
)

// PairingOf recognises all pairs in the loops that exprs have at the points of axes.
func (a Analyzer) PairingOf(axes []ir.Range, exprs ...*ir.Expr) (p Pairing, ok bool) {
	if p.Passes = a.pairPasses(axes, exprs); p.Passes == nil || !Regular(axes) || len(axes) > 1 && !Storable(axes) {
		return p, false
	}
	var sources []*ir.Expr
	// Tiles run their loops ahead of all guards, so a pass must be bounded by the dims, or be run in any case.
	always := Always(ir.HasReduce, exprs...)
	for _, pass := range p.Passes {
		before, harmless := len(sources), false
		for _, e := range pass {
			sources = append(sources, slices.DeleteFunc(Loads(e), func(load *ir.Expr) bool { return !load.UsesAny(e.Bound) })...)
			harmless = harmless || Storable(e.Ranges()) || always[e] || always[a.Project(e, len(e.Body().Components())-1)]
		}
		if len(sources) == before || !harmless {
			return p, false
		}
	}
	for _, axis := range axes {
		uses := func(load *ir.Expr) bool { return load.Uses(axis.Index) }
		switch {
		case !slices.ContainsFunc(sources, uses):
			p.Rows = append(p.Rows, axis)
		case slices.ContainsFunc(sources, func(load *ir.Expr) bool { return !uses(load) }) && a.HasAtMost(append(slices.Clip(p.Jam), axis), MaxJammed):
			p.Jam = append(p.Jam, axis)
		default:
			p.Batch = append(p.Batch, axis)
		}
	}
	rowless := slices.ContainsFunc(slices.Concat(p.Passes...), func(e *ir.Expr) bool { return !e.UsesAny(ir.Indexes(p.Rows)) })
	return p, !rowless && !a.HasAtMost(p.Rows, leastTile-1) && !a.TooMany(axes)
}

// pairPasses groups the reductions of exprs that depend on axes alone. It returns nil if exprs have a loop that tiles cannot run.
func (a Analyzer) pairPasses(axes []ir.Range, exprs []*ir.Expr) (passes [][]*ir.Expr) {
	// after has the number of passes that must be over before an expression can be evaluated.
	after, indexes, regular := map[*ir.Expr]int{}, ir.Indexes(axes), true
	var visit func(e *ir.Expr) int
	visit = func(e *ir.Expr) int {
		pass, seen := after[e]
		if seen || !HasLoops(e) || len(e.Free) == 0 {
			return pass
		}
		if regular = regular && e.Has&ir.HasLoop == 0 && (e.Op != ir.OpReduce || Regular(e.Ranges()) && a.Speculatable(e.Body()) && a.Speculatable(e.Cond()) && e.Has&ir.HasFault == 0); !regular {
			return 0
		}
		for _, arg := range e.Args {
			pass = max(pass, visit(arg))
		}
		if e.Op == ir.OpReduce && !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !slices.Contains(indexes, v) }) {
			for pass < len(passes) && !slices.Equal(passes[pass][0].Bounds(), e.Bounds()) {
				pass++
			}
			if pass == len(passes) {
				passes = append(passes, nil)
			}
			if first := a.Project(e, 0); !slices.Contains(passes[pass], first) {
				passes[pass] = append(passes[pass], first)
			}
			regular = regular && a.Flattens(e.Ranges(), e.Body(), e.Cond())
			pass++
		}
		after[e] = pass
		return pass
	}
	for _, e := range exprs {
		visit(e)
	}
	if !regular || len(passes) > maxPairPasses {
		return nil
	}
	return passes
}

// A PairPass is one loop of a Pairing, with the operands of its terms told apart.
type PairPass struct {
	Sources []ir.Range
	Terms   []PairTerm
	// Own has the operands that depend on no source, and Common those that depend on no row and are worth computing once for all.
	Own, Common []*ir.Expr
	// Inner has the reductions that depend on both.
	Inner []*ir.Expr
	// Padded has the dynamic lengths of those that have been written out, which must not exceed PaddedDepth.
	Padded []*ir.Expr
}

// A PairTerm is what a reduction takes in at one point of the jam, in the indexes of its pass's Sources.
type PairTerm struct {
	Reduction  *ir.Expr
	Point      int
	Body, Cond *ir.Expr
}

// Exprs returns all that the pass evaluates for a pair.
func (p PairPass) Exprs() (exprs []*ir.Expr) {
	for _, term := range p.Terms {
		exprs = append(exprs, term.Body, term.Cond)
	}
	return exprs
}

// JamPoint returns the coordinates of the n'th point of a pairing's jam.
func (a Analyzer) JamPoint(p Pairing, n int) []*ir.Expr {
	return a.Unflatten(a.Int(int64(n)), ir.Extents(p.Jam))
}

// WrittenOut returns the passes of a pairing with their inner reductions written out, or nil if those are too long.
func (a Analyzer) WrittenOut(p Pairing) (passes []PairPass) {
	for _, reductions := range p.Passes {
		pass := a.pairPass(p, reductions, true)
		if len(pass.Inner) > 0 || Size(pass.Exprs()...) > maxTermSize {
			return nil
		}
		passes = append(passes, pass)
	}
	return passes
}

// Nested returns the passes of a pairing if they have one inner reduction each, and that is a contraction of rows with sources.
func (a Analyzer) Nested(p Pairing) (passes []PairPass) {
	for _, reductions := range p.Passes {
		pass := a.pairPass(p, reductions, false)
		if len(pass.Inner) != 1 || len(p.Jam) > 0 {
			return nil
		}
		if _, ok := a.InnerContraction(p, pass); !ok {
			return nil
		}
		passes = append(passes, pass)
	}
	return passes
}

// InnerContraction returns the inner reduction of a pass as a contraction whose columns are the sources.
func (a Analyzer) InnerContraction(p Pairing, pass PairPass) (Contraction, bool) {
	c, ok := a.ContractionOf(slices.Concat(p.Batch, p.Rows, pass.Sources), pass.Inner[0])
	c.Batch, c.Rows, c.Cols = p.Batch, p.Rows, pass.Sources
	uses := func(ranges []ir.Range) func(*ir.Expr) bool {
		return func(e *ir.Expr) bool { return e.UsesAny(ir.Indexes(ranges)) }
	}
	return c, ok && len(c.Window.Moving) == 0 && !slices.ContainsFunc(c.Left, uses(c.Cols)) && !slices.ContainsFunc(c.Right, uses(c.Rows))
}

func (a Analyzer) pairPass(p Pairing, reductions []*ir.Expr, writeOut bool) PairPass {
	pass := PairPass{Sources: reductions[0].Ranges()}
	rows, sources := ir.Indexes(p.Rows), reductions[0].Bound
	inner := a.Rewriter(func(e *ir.Expr) bool { return !writeOut || !HasLoops(e) || !e.UsesAny(sources) }, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpReduce || e.Body().Op == ir.OpTuple || !e.UsesAny(rows) {
			return e
		}
		switch most, depth := min(maxWrittenOut, 4*maxTermSize/Size(e.Body())), e.Ranges()[0].Hi; {
		case a.HasAtMost(e.Ranges(), most):
			return a.WriteOut(a.CombinerOf(e), a.Masked(e), e.Ranges())
		case len(e.Bound) == 1 && Storable(e.Ranges()) && depth.Op == ir.OpDim && most >= PaddedDepth:
			if !slices.Contains(pass.Padded, depth) {
				pass.Padded = append(pass.Padded, depth)
			}
			return a.padded(e)
		}
		return e
	})
	points, _ := a.Fixed(p.Jam)
	for _, e := range reductions {
		for point := range points {
			at := a.Subst(slices.Concat(ir.Indexes(p.Jam), e.Bound), append(a.JamPoint(p, point), a.Vars(pass.Sources)...))
			pass.Terms = append(pass.Terms, PairTerm{e, point, inner.Rewrite(at.Apply(e.Body())), inner.Rewrite(at.Apply(e.Cond()))})
		}
	}
	a.seedSquares(pass.Terms)
	ir.Walk(func(e *ir.Expr) bool {
		switch {
		case e.Op == ir.OpTuple:
			return true
		case e.OnHost() || len(e.Args) == 0 && e.Op != ir.OpLoad:
		case !e.UsesAny(sources):
			pass.Own = append(pass.Own, e)
		case !e.UsesAny(rows):
			if e.Has&ir.HasLoad != 0 || Work(e) > ir.OpSqrt.Cost() {
				pass.Common = append(pass.Common, e)
			}
		case e.Op == ir.OpReduce:
			pass.Inner = append(pass.Inner, e)
		default:
			return true
		}
		return false
	}, pass.Exprs()...)
	slices.SortFunc(pass.Common, func(x, y *ir.Expr) int { return x.ID - y.ID })
	return pass
}

// padded writes out the first PaddedDepth points of the reduction e, each with a test of its length.
func (a Analyzer) padded(e *ir.Expr) *ir.Expr {
	c, term := a.CombinerOf(e), a.Masked(e)
	result := c.Identity
	for k := range int64(PaddedDepth) {
		next := a.Subst(e.Bound, []*ir.Expr{a.Int(k)}).Apply(term)
		if k > 0 {
			next = a.Join(c, result, next)
		}
		result = a.Select(a.Less(a.Int(k), e.Ranges()[0].Hi), next, result)
	}
	return result
}

// WriteOut combines body over the points of fixed ranges, without a loop.
func (a Analyzer) WriteOut(c *ir.Combiner, body *ir.Expr, ranges []ir.Range) *ir.Expr {
	points, _ := a.Fixed(ranges)
	result := c.Identity
	for point := range points {
		term := a.At(ranges, a.Unflatten(a.Int(int64(point)), ir.Extents(ranges))).Apply(body)
		if point == 0 {
			result = term
		} else {
			result = a.Join(c, result, term)
		}
	}
	return result
}
