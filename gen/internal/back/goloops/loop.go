package goloops

import (
	"cmp"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

const (
	// maxPeeled bounds the size of a body that is copied for its boundaries.
	maxPeeled = 600
	// maxBounds bounds the conditions that make up an interior.
	maxBounds = 12
)

// An interval is the indexes from lo up to, not including, hi.
type interval struct{ lo, hi *ir.Expr }

// A loop is a run of an axis's indexes, at each of which exprs are wanted.
type loop struct {
	axis  ir.Range
	run   interval
	exprs []*ir.Expr
	// whole keeps the boundaries in one loop with the interior.
	whole bool
	// ways is how many indexes a pass may take at once, out of order. They come from equal parts
	// of the run, so that each steps by one and its accesses get windows.
	ways int
	// until is as in lower.Span.
	until func() *ir.Expr
}

// emitLoop emits a loop, after all that does not change in it. The interior, where no load needs a test, has a loop of its own.
func (p *phase) emitLoop(l loop, body func(indexes []*ir.Expr)) {
	p.hoist(l.exprs)
	all := interval{l.axis.Lo, l.axis.Hi}
	inside, middle := all, l.run
	if !l.whole {
		inside = p.interior(l.axis, l.exprs)
	}
	if inside.lo != all.lo {
		middle.lo = p.Min(p.Max(l.run.lo, inside.lo), l.run.hi)
	}
	if inside.hi != all.hi {
		middle.hi = p.Max(p.Min(l.run.hi, inside.hi), middle.lo)
	}
	stretch := func(run, known interval, offsets ...*ir.Expr) {
		if run.lo == run.hi || run.lo.Op == ir.OpConst && run.hi.Op == ir.OpConst && p.AtMost(run.hi, run.lo) {
			return
		}
		name := l.axis.Index.Name
		p.For(name, lower.Span{Lo: run.lo, Hi: run.hi, Step: p.Int(1), Until: l.until}, func(index *ir.Expr) {
			indexes := make([]*ir.Expr, len(offsets))
			for i, offset := range offsets {
				indexes[i] = p.Ranged(name, p.Add(index, offset), known.lo, known.hi, p.Bool(true))
			}
			body(indexes)
		})
	}
	zero := p.Int(0)
	stretch(interval{l.run.lo, middle.lo}, all, zero)
	if l.ways > 1 {
		part := p.Quo(p.Max(p.Sub(middle.hi, middle.lo), zero), p.Int(int64(l.ways)))
		offsets := make([]*ir.Expr, l.ways)
		for i := range offsets {
			offsets[i] = p.Times(part, i)
		}
		stretch(interval{middle.lo, p.Add(middle.lo, part)}, inside, offsets...)
		middle.hi = p.Add(middle.lo, p.Times(part, l.ways))
	} else {
		stretch(middle, inside, zero)
	}
	stretch(interval{middle.hi, l.run.hi}, all, zero)
}

// each emits a plain loop over a run of the indexes below limit.
func (p *phase) each(name string, run interval, limit *ir.Expr, body func(index *ir.Expr)) {
	p.For(name, lower.Span{Lo: run.lo, Hi: run.hi, Step: p.Int(1)}, func(index *ir.Expr) {
		body(p.Ranged(name, index, p.Int(0), limit, p.Bool(true)))
	})
}

// at returns the function that substitutes an index for an axis.
func (p *phase) at(axis ir.Range, index *ir.Expr) func(*ir.Expr) *ir.Expr {
	return p.At([]ir.Range{axis}, []*ir.Expr{index}).Apply
}

// interior returns the indexes of axis at which the subscripts that step along it stay inside their buffers.
// It is only a guess at what pays: the builder proves for itself which tests it can drop.
func (p *phase) interior(axis ir.Range, exprs []*ir.Expr) interval {
	all := interval{axis.Lo, axis.Hi}
	if analysis.Size(exprs...) > maxPeeled || p.Target.HasAtMost([]ir.Range{axis}, schedule.LeastRun-1) {
		return all
	}
	inside, bounds := all, 0
	// notNegative narrows inside to where slack >= 0.
	notNegative := func(slack *ir.Expr) {
		lo, hi := p.Solve(slack, axis.Index)
		if end := cmp.Or(lo, hi); end == nil || !p.Closed(end) || end.Has&^(ir.HasParam|ir.HasPass) != 0 || p.NotNegative(slack) {
			return
		}
		before := inside
		if lo != nil {
			inside.lo = p.Max(inside.lo, lo)
		} else {
			inside.hi = p.Min(inside.hi, hi)
		}
		if inside != before {
			bounds++
		}
	}
	within := func(sub, extent *ir.Expr) {
		notNegative(sub)
		notNegative(p.Sub(p.Plus(extent, -1), sub))
	}
	ir.Walk(func(e *ir.Expr) bool {
		switch {
		case !e.Uses(axis.Index):
			return false
		case e.Op == ir.OpClamp || e.Op == ir.OpWrap || e.Op == ir.OpMirror:
			within(e.Args[0], e.Args[1])
		case e.Op == ir.OpLoad:
			for i, extent := range e.Buffer.Shape {
				within(e.Args[i], p.Resolve(extent))
			}
		}
		return true
	}, exprs...)
	if bounds > maxBounds {
		return all
	}
	return inside
}

// hoist evaluates the loads and loops in exprs that depend on no index still to come. A loop that
// might be long is left where a guard could skip it.
func (p *phase) hoist(exprs []*ir.Expr) {
	p.Prepare(exprs, p.Alone())
	const costly = ir.HasLoad | ir.HasReduce | ir.HasLoop
	always := analysis.Always(costly, exprs...)
	ir.Walk(func(e *ir.Expr) bool {
		if e.Has&costly == 0 {
			return false
		}
		ready := e.Op != ir.OpLoop && p.Closed(e) && (always[e] || p.Speculatable(e))
		if ready {
			p.Eval(e)
		}
		return !ready
	}, exprs...)
}

// sumBlock is the number of terms after which an f64 sum starts a new block. An f32 sum needs none, being held in f64.
const sumBlock = 1024

// blocked calls body for a run, or if flush is set for each block of it, and then flush.
func (p *phase) blocked(run interval, flush func(), body func(interval)) {
	length := p.Max(p.Sub(run.hi, run.lo), p.Int(0))
	if flush == nil {
		body(run)
		return
	}
	p.For("block", p.Upto(p.CeilQuo(length, p.Int(sumBlock))), func(n *ir.Expr) {
		lo := p.Add(run.lo, p.Times(n, sumBlock))
		body(interval{lo, p.Add(lo, p.Min(p.Sub(run.hi, lo), p.Int(sumBlock)))})
		flush()
	})
}
