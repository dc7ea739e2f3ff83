package distribute

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// unbounded stands for any distance that has no constant bound, or one too large to be a halo.
	unbounded = 1 << 28
	// maxSteps bounds the work of one question, since each min and max doubles it.
	maxSteps = 1000
)

// learn records the ranges of all indexes that are introduced at or under roots.
func (s *splitter) learn(ranges []ir.Range, roots ...*ir.Expr) {
	ranges = slices.Clone(ranges)
	ir.Walk(func(e *ir.Expr) bool {
		switch e.Op {
		case ir.OpReduce:
			ranges = append(ranges, e.Ranges()...)
		case ir.OpLoop:
			ranges = append(ranges, e.FuncLoop().Range)
		}
		return e.Has&(ir.HasReduce|ir.HasLoop) != 0
	}, roots...)
	for _, r := range ranges {
		s.ranges[r.Index] = r
	}
}

// excess returns a constant that is at least 0 and at least x - y, whatever
// the dims and the indexes in fixed are. It is unbounded if it finds none.
func (s *splitter) excess(x, y *ir.Expr, fixed []*ir.Var) int64 {
	if x == y {
		return 0
	}
	if x.Type != plan.I32 || y.Type != plan.I32 {
		return unbounded
	}
	b := bounder{splitter: s, fixed: fixed}
	return max(b.most(s.Poly(x).Sub(s.Poly(y))), 0)
}

// A bounder bounds a polynomial by replacing its atoms, one at a time, with their own bounds.
type bounder struct {
	*splitter
	fixed []*ir.Var
	steps int
}

// most returns an upper bound of p, or unbounded.
func (b *bounder) most(p ir.Poly) int64 {
	if b.steps++; b.steps > maxSteps {
		return unbounded
	}
	// Symbolic bounds go first, since they may cancel: k - i, for k in range(i-2, i+3).
	for _, term := range p {
		if len(term.Atoms) != 1 {
			continue
		}
		atom, up := term.Atoms[0], term.Coef > 0
		with := func(bound ir.Poly) int64 { return b.most(p.Sub(ir.Poly{term}).Add(bound.Scale(term.Coef))) }
		if atom.Op == ir.OpMin || atom.Op == ir.OpMax {
			x, y := with(b.Poly(atom.Args[0])), with(b.Poly(atom.Args[1]))
			if up == (atom.Op == ir.OpMax) {
				return max(x, y)
			}
			return min(x, y)
		}
		if r, ok := b.rangeOf(atom); ok && up {
			return with(b.Poly(r.Hi).Sub(ir.ConstPoly(1)))
		} else if ok {
			return with(b.Poly(r.Lo))
		}
	}
	var sum int64
	for _, term := range p {
		product := interval{term.Coef, term.Coef}
		for _, atom := range term.Atoms {
			product = product.times(b.atom(atom))
		}
		if product.hi >= unbounded {
			return unbounded
		}
		sum += product.hi
	}
	return min(sum, unbounded)
}

func (b *bounder) rangeOf(atom *ir.Expr) (ir.Range, bool) {
	r, ok := b.ranges[atom.Var]
	return r, ok && !slices.Contains(b.fixed, atom.Var)
}

// An interval has both ends. One at or past unbounded is infinite.
type interval struct{ lo, hi int64 }

func (x interval) times(y interval) interval {
	ends := []int64{x.lo * y.lo, x.lo * y.hi, x.hi * y.lo, x.hi * y.hi}
	return interval{max(slices.Min(ends), -unbounded), min(slices.Max(ends), unbounded)}
}

func (b *bounder) interval(e *ir.Expr) interval {
	p := b.Poly(e)
	return interval{-b.most(p.Scale(-1)), b.most(p)}
}

func (b *bounder) atom(e *ir.Expr) interval {
	if _, ok := b.rangeOf(e); ok {
		return b.interval(e)
	}
	switch e.Op {
	case ir.OpDim:
		return interval{0, unbounded}
	case ir.OpSelect:
		x, y := b.interval(e.Args[1]), b.interval(e.Args[2])
		return interval{min(x.lo, y.lo), max(x.hi, y.hi)}
	case ir.OpDiv, ir.OpRem, ir.OpMod:
		d, _ := e.Args[1].Int()
		x := b.interval(e.Args[0])
		switch {
		case d <= 0 || x.lo <= -unbounded || x.hi >= unbounded:
		case e.Op == ir.OpDiv:
			return interval{x.lo / d, x.hi / d}
		case e.Op == ir.OpMod || x.lo >= 0:
			return interval{0, d - 1}
		default:
			return interval{1 - d, d - 1}
		}
	case ir.OpLoad:
		if e.Buffer.Role == plan.Table && len(e.Buffer.Data) > 0 {
			values := interval{math.MaxInt32, math.MinInt32}
			for _, bits := range e.Buffer.Data {
				values = interval{min(values.lo, int64(int32(bits))), max(values.hi, int64(int32(bits)))}
			}
			return values
		}
	}
	return interval{-unbounded, unbounded}
}

// safe reports whether evaluating e cannot fault, so that it may be moved out from under a condition.
func (s *splitter) safe(e *ir.Expr) bool {
	safe := true
	ir.Walk(func(e *ir.Expr) bool {
		switch e.Op {
		case ir.OpDiv, ir.OpRem, ir.OpMod:
			d, _ := e.Args[1].Int()
			safe = safe && (e.Type.IsFloat() || d != 0)
		case ir.OpReduce:
			safe = safe && !s.mayOverflow(e)
		case ir.OpLoad:
			for axis, sub := range e.Args {
				safe = safe && (edgeOf(e.Buffer, axis) != ir.EdgeFault || s.inside(sub, e.Buffer.Shape[axis]))
			}
		}
		return safe
	}, e)
	return safe
}

// mayOverflow reports whether the total of a reduction must be checked. A count over one range from 0 up always fits an i32.
func (s *splitter) mayOverflow(e *ir.Expr) bool {
	fits := e.Reduction == ir.Count && len(e.Bound) == 1 && s.excess(s.Int(0), e.Ranges()[0].Lo, nil) == 0
	return e.Counts() && !fits
}

func (s *splitter) inside(sub, extent *ir.Expr) bool {
	return s.excess(s.Int(0), sub, nil) == 0 && s.excess(sub, s.sub(extent, s.Int(1)), nil) == 0
}

func edgeOf(b *ir.Buffer, axis int) ir.Edge {
	if b.Boundary == nil {
		return ir.EdgeFault
	}
	return b.Boundary[axis].Edge
}
