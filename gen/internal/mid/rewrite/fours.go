package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	four = 4
	// A body gains by fours if it has leastSharedWork or more, and its copies, of at most mostCopied nodes, do under two thirds of the work.
	leastSharedWork = 40
	mostCopied      = 600
)

// Fours has a loop or a reduction take four points in each pass, where those share much of their work.
// A counter-based generator is the usual case, since one call gives four numbers.
//
//	sum(f(k >> 2, k & 3) for k in 4*n)    becomes    sum(f(q, 0) + f(q, 1) + f(q, 2) + f(q, 3) for q in n)
func Fours(p *flow.Program) {
	for _, block := range flow.Blocks(p.Items) {
		b := newRewriter(p, block)
		rewriter := p.Rewriter(func(e *ir.Expr) bool { return !analysis.HasLoops(e) }, func(e *ir.Expr) *ir.Expr {
			switch {
			case e.Op == ir.OpReduce && len(e.Bound) == 1 && b.gainsByFours(e.Ranges()[0], e.Body(), e.Cond()):
				return b.reduceByFours(e)
			case e.Op == ir.OpLoop && e.FuncLoop().While.IsBool(true) && b.gainsByFours(e.FuncLoop().Range, e.FuncLoop().Next...):
				return b.loopByFours(e.FuncLoop())
			}
			return e
		})
		for _, n := range block.Nodes {
			n.Rewrite(rewriter.Rewrite)
		}
	}
}

func (b *rewriter) gainsByFours(r ir.Range, body ...*ir.Expr) bool {
	work := func(exprs []*ir.Expr, index *ir.Var) int {
		return analysis.CostWhere(func(e *ir.Expr) bool { return e.Uses(index) }, exprs...).Work
	}
	ranges, single := []ir.Range{r}, work(body, r.Index)
	if single < leastSharedWork || !analysis.Regular(ranges) || b.HasAtMost(ranges, four-1) || analysis.HasLoops(body...) || analysis.Size(body...) > mostCopied || !splitsIndex(r.Index, body) {
		return false
	}
	q := b.LoopIndex(r.Index.Name, r.Lo, b.Quo(b.Points(ranges), b.Int(four)))
	var copies []*ir.Expr
	for c := range four {
		copies = append(copies, b.At(ranges, []*ir.Expr{b.Plus(b.Times(q, four), c)}).All(body)...)
	}
	return 3*work(copies, q.Var) < 2*four*single
}

// splitsIndex reports whether exprs drop low bits of an index. Trying only those spares most loops the copies.
func splitsIndex(index *ir.Var, exprs []*ir.Expr) (found bool) {
	ir.Walk(func(e *ir.Expr) bool {
		drops := e.Op == ir.OpShr || e.Op == ir.OpDiv && e.Type.IsInteger()
		found = found || drops && e.Uses(index) && e.Args[1].Op == ir.OpConst && e.Has&ir.HasLoad == 0
		return e.Uses(index)
	}, exprs...)
	return found
}

func (b *rewriter) reduceByFours(e *ir.Expr) *ir.Expr {
	r, c := e.Ranges()[0], b.CombinerOf(e)
	points := b.Points(e.Ranges())
	r.Hi = b.CeilQuo(points, b.Int(four))
	q := b.LoopIndex(r.Index.Name, r.Lo, r.Hi)
	terms := make([]*ir.Expr, four)
	for i := range terms {
		k := b.Plus(b.Times(q, four), i)
		terms[i] = b.Select(b.Less(k, points), b.At(e.Ranges(), []*ir.Expr{k}).Apply(b.Masked(e)), c.Identity)
	}
	r.Index = q.Var
	return b.ReduceLike(e, b.JoinAll(c, terms), b.Bool(true), r)
}

// loopByFours returns a loop over the passes that are left, which starts from one over whole fours.
func (b *rewriter) loopByFours(loop ir.FuncLoop) *ir.Expr {
	points := b.Points([]ir.Range{loop.Range})
	fours := b.Quo(points, b.Int(four))
	// passes returns the loop over count runs of width passes from first.
	passes := func(first, count *ir.Expr, width int, init []*ir.Expr) []*ir.Expr {
		index := b.LoopIndex(loop.Range.Index.Name, b.Int(0), count)
		part := ir.FuncLoop{Range: ir.Range{Index: index.Var, Lo: b.Int(0), Hi: count}, While: loop.While, Init: init}
		for _, v := range loop.Carried {
			part.Carried = append(part.Carried, b.NewVar(v.Name, v.Type))
			part.Next = append(part.Next, b.Var(part.Carried[len(part.Next)]))
		}
		for c := range width {
			at := b.Plus(b.Add(first, b.Times(index, width)), c)
			part.Next = b.Subst(append(slices.Clip(loop.Carried), loop.Range.Index), append(part.Next, at)).All(loop.Next)
		}
		return b.Loop(part)
	}
	results := passes(b.Int(0), fours, four, loop.Init)
	if left := b.Rest(points, b.Int(four)); !left.IsInt(0) {
		results = passes(b.Times(fours, four), left, 1, results)
	}
	return results[0].Args[0]
}
