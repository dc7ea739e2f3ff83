package distribute

import (
	"cmp"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
	"github.com/kiln/kiln/runtime/plan"
)

// unbounded stands for any distance that has no constant bound, or one too large to be a halo.
const unbounded = 1 << 28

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
	prover := simplify.New(s.Table)
	s.teach(prover, fixed, x, y)
	if bound, ok := prover.UpperBound(x, y, unbounded); ok {
		return bound
	}
	return unbounded
}

// teach tells a prover the ranges of the indexes and tables in exprs, and that no distance within a halo wraps.
func (s *splitter) teach(prover *simplify.Builder, fixed []*ir.Var, exprs ...*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		r, ranged := s.ranges[e.Var]
		switch {
		case e.Op == ir.OpDim:
			prover.LimitDim(e.Dim, math.MaxInt32-unbounded)
		case ranged && slices.Contains(fixed, e.Var):
			prover.LimitIndex(ir.Range{Index: e.Var, Lo: s.Int(-2 * unbounded), Hi: s.Int(2 * unbounded)})
		case ranged:
			r = covering(r)
			s.teach(prover, fixed, r.Lo, r.Hi)
			prover.LimitIndex(r)
		case e.Op == ir.OpLoad && e.Type == plan.I32 && len(e.Buffer.Data) > 0:
			order := func(a, b uint64) int { return cmp.Compare(int32(a), int32(b)) }
			least, most := int32(slices.MinFunc(e.Buffer.Data, order)), int32(slices.MaxFunc(e.Buffer.Data, order))
			prover.LimitElements(e.Buffer, s.Int(int64(least)), s.Int(int64(most)+1))
		}
		return true
	}, exprs...)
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
		case ir.OpLoad, ir.OpStored:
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
