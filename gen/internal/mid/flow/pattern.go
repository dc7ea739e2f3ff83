package flow

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A Pattern is the way in which a reduction walks memory. It follows from the subscripts, not from the sizes.
type Pattern uint8

const (
	// NoPattern is that of code without reductions, or whose reductions all points share.
	NoPattern Pattern = iota
	// Sweep reads the same or neighbouring elements at neighbouring points, as convolutions and n-body sums do.
	Sweep
	// Columns reads elements that are neighbours along the last axis.
	Columns
	// Rows reads elements that are neighbours along the reduction.
	Rows
	// Segments has a range that differs from point to point, or reads rows up to a length that only the device knows.
	Segments
	// Product pairs every row of one operand with every row of another: see Contraction.
	Product
	// Prefix is the pattern of a Scan.
	Prefix
)

func (p Pattern) String() string {
	return [...]string{"map", "sweep", "columns", "rows", "segments", "contraction", "scan"}[p]
}

const (
	// ShortRange is the length up to which one invocation runs a range that varies.
	ShortRange = 32
	// leastTile is the fewest rows or columns for which a contraction gains by tiles.
	leastTile = 16
)

// PatternOf returns the pattern of the reduction e at the points of axes.
func (s *Spec) PatternOf(axes []ir.Range, e *ir.Expr) Pattern {
	if _, ok := s.ContractionOf(axes, e); ok {
		return Product
	}
	return s.Walk(axes, e)
}

// Walk is PatternOf for a schedule without tiles.
func (s *Spec) Walk(axes []ir.Range, e *ir.Expr) Pattern {
	if len(e.Free) == 0 || len(axes) == 0 {
		return NoPattern
	}
	pattern, rank, last := Sweep, 0, axes[len(axes)-1].Index
	for _, load := range Loads(e.Body(), e.Cond()) {
		if !load.UsesAny(e.Bound) || !load.Uses(last) {
			continue
		}
		own, fastest := Sweep, Fastest(load)
		switch {
		case !fastest.Uses(last):
			own = Rows
		case !fastest.UsesAny(e.Bound):
			if !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.UsesAny(e.Bound) && s.slides(sub, axes) }) {
				own = Columns
			}
		case s.stride(fastest, last) > ShortRange:
			own = Rows
		}
		if len(load.Free) > rank {
			pattern, rank = own, len(load.Free)
		}
	}
	if Regular(e.Ranges()) {
		return pattern
	}
	// Points that share their ranges along the last axis run them in step, unless each has a row of its own.
	varies := slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return bound.Uses(last) })
	if r := e.Ranges()[0]; (varies || pattern == Rows) && !s.AtMost(s.Sub(r.Hi, r.Lo), s.Int(ShortRange)) {
		return Segments
	}
	return Sweep
}

// slides reports whether sub moves by a short step along one of axes, as a window does.
func (s *Spec) slides(sub *ir.Expr, axes []ir.Range) bool {
	if sub.Op == ir.OpClamp || sub.Op == ir.OpWrap || sub.Op == ir.OpMirror {
		sub = sub.Args[0]
	}
	return slices.ContainsFunc(axes, func(axis ir.Range) bool {
		step := s.stride(sub, axis.Index)
		return step > 0 && step <= ShortRange
	})
}

// stride returns how far sub moves with each step of index; an unknown distance counts as far.
func (s *Spec) stride(sub *ir.Expr, index *ir.Var) int64 {
	slope, _, _ := s.Poly(sub).Linear(s.Var(index))
	v, constant := slope.Const()
	if !constant {
		return ShortRange + 1
	}
	return max(v, -v)
}

// Fastest returns the last subscript of a load that is not a constant: the one along which elements are neighbours.
func Fastest(load *ir.Expr) *ir.Expr {
	for _, sub := range slices.Backward(load.Args) {
		if len(sub.Free) > 0 {
			return sub
		}
	}
	return load
}

// A Contraction is a reduction whose body combines operands that use no axis of Cols with operands that use none of Rows.
type Contraction struct {
	Reduction         *ir.Expr
	Batch, Rows, Cols []ir.Range
	// Left has the operands that use Rows, and Right the others.
	Left, Right []*ir.Expr
	// Body is what the reduction combines, in terms of the operands.
	Body *ir.Expr
	// Bilinear says that Body is a product that is summed, so that zero operands add nothing.
	Bilinear bool
}

const (
	maxOperands = 4
	maxSkeleton = 24
)

// ContractionOf recognises a contraction at the points of axes.
func (s *Spec) ContractionOf(axes []ir.Range, e *ir.Expr) (c Contraction, ok bool) {
	if !Regular(e.Ranges()) || !Storable(axes) || e.Reduction.IsArg() || e.Type.Size() < 4 || e.Has&(ir.HasFault|ir.HasLoop) != 0 {
		return c, false
	}
	maskOf := func(e *ir.Expr) (mask uint) {
		for i, axis := range axes {
			if e.Uses(axis.Index) {
				mask |= 1 << i
			}
		}
		return mask
	}
	left, right, ok := twoSides(e, maskOf)
	if !ok {
		return c, false
	}
	c.Reduction, c.Body = e, s.masked(e)
	for i, axis := range axes {
		group := &c.Batch
		if left&^right>>i&1 != 0 {
			group = &c.Rows
		} else if right&^left>>i&1 != 0 {
			group = &c.Cols
		}
		*group = append(*group, axis)
	}
	if body := e.Body(); e.Reduction == ir.Sum && body.Op == ir.OpMul && maskOf(e.Cond())&^(left&right) == 0 {
		x, y := body.Args[0], body.Args[1]
		if maskOf(x)&^left != 0 || maskOf(y)&^right != 0 {
			x, y = y, x
		}
		if maskOf(x)&^left == 0 && maskOf(y)&^right == 0 {
			zero := s.Zero(e.Type)
			c.Body, c.Bilinear = s.Mul(s.Select(e.Cond(), x, zero), s.Select(e.Cond(), y, zero)), true
		}
	}
	skeleton := 0
	ir.Walk(func(part *ir.Expr) bool {
		switch mask := maskOf(part); {
		case len(part.Free) == 0:
		case mask&^left == 0:
			c.Left = append(c.Left, part)
		case mask&^right == 0:
			c.Right = append(c.Right, part)
		default:
			skeleton++
			ok = ok && part.Op != ir.OpLoad && len(part.Bound) == 0
			return true
		}
		return false
	}, c.Body)
	thin := s.Within(c.Rows, leastTile-1) || s.Within(c.Cols, leastTile-1)
	return c, ok && !thin && skeleton <= maxSkeleton && len(c.Left)+len(c.Right) <= maxOperands
}

// twoSides returns the axes of the two widest loads under a reduction, if all others
// use a subset of one of them. The right side has the later axis of its own.
func twoSides(e *ir.Expr, maskOf func(*ir.Expr) uint) (left, right uint, ok bool) {
	var widest []uint
	for _, load := range Loads(e.Body(), e.Cond()) {
		mask := maskOf(load)
		if load.UsesAny(e.Bound) && !slices.ContainsFunc(widest, func(other uint) bool { return mask&^other == 0 }) {
			widest = append(slices.DeleteFunc(widest, func(other uint) bool { return other&^mask == 0 }), mask)
		}
	}
	if len(widest) != 2 {
		return 0, 0, false
	}
	if left, right = widest[0], widest[1]; bits.Len(left&^right) > bits.Len(right&^left) {
		left, right = right, left
	}
	return left, right, true
}
