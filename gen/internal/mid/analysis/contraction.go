package analysis

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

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
	// Window is empty unless it moves with the rows or the columns. Body leaves out the clauses that do.
	Window Window
}

// IsLight reports whether c takes the fewest registers for a result: two operands, and a sum of 32 bits.
func (c Contraction) IsLight() bool {
	return len(c.Left)+len(c.Right) == 2 && c.Reduction.Type.Size() == 4
}

// WantsOwnTiles reports whether large tiles would gain c more than storing its results costs, where busy results fill a machine.
func (a Analyzer) WantsOwnTiles(c Contraction, busy int) bool {
	const leastDepth = 256
	return c.IsLight() && !a.HasAtMost(slices.Concat(c.Batch, c.Rows, c.Cols), busy) && !a.HasAtMost(c.Reduction.Ranges(), leastDepth-1)
}

const (
	// leastTile is the fewest rows or columns for which a contraction gains by tiles.
	leastTile   = 16
	maxOperands = 4
	maxSkeleton = 24
)

// ContractionOf recognises a contraction at the points of axes.
func (a Analyzer) ContractionOf(axes []ir.Range, e *ir.Expr) (c Contraction, ok bool) {
	if !Regular(e.Ranges()) || !Regular(axes) || e.Body().Op == ir.OpTuple || e.Type.Size() < 4 || e.Has&(ir.HasFault|ir.HasLoop) != 0 {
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
	for i, axis := range axes {
		group := &c.Batch
		if left&^right>>i&1 != 0 {
			group = &c.Rows
		} else if right&^left>>i&1 != 0 {
			group = &c.Cols
		}
		*group = append(*group, axis)
	}
	if window := a.WindowOf(e.Cond(), e.Ranges(), c.Rows, c.Cols); len(window.Moving) > 0 {
		c.Window = window
	}
	cond := a.Given(e.Cond(), c.Window.Moving)
	c.Reduction, c.Body = e, a.Select(cond, e.Body(), a.CombinerOf(e).Identity)
	if body := e.Body(); e.Reduction == ir.Sum && body.Op == ir.OpMul && maskOf(cond)&^(left&right) == 0 {
		x, y := body.Args[0], body.Args[1]
		if maskOf(x)&^left != 0 || maskOf(y)&^right != 0 {
			x, y = y, x
		}
		if maskOf(x)&^left == 0 && maskOf(y)&^right == 0 {
			zero := a.Zero(e.Type)
			c.Body, c.Bilinear = a.Mul(a.Select(cond, x, zero), a.Select(cond, y, zero)), true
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
	thin := a.HasAtMost(c.Rows, leastTile-1) || a.HasAtMost(c.Cols, leastTile-1)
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
	// A factor may also be computed from an index, or from loads that are the same all along the reduction.
	if body := e.Body(); len(widest) == 1 && e.Reduction == ir.Sum && body.Op == ir.OpMul && !HasLoops(body) {
		if x, y := body.Args[0], body.Args[1]; x.UsesAny(e.Bound) && y.UsesAny(e.Bound) && maskOf(x)&^maskOf(y) != 0 && maskOf(y)&^maskOf(x) != 0 {
			widest = []uint{maskOf(x), maskOf(y)}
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

// Contractions returns those in exprs that can share the tiles of the first.
func (a Analyzer) Contractions(axes []ir.Range, exprs []*ir.Expr) []Contraction {
	var found []Contraction
	for _, e := range Reductions(exprs...) {
		c, ok := a.ContractionOf(axes, e)
		if ok && (found == nil || slices.Equal(c.Rows, found[0].Rows) && slices.Equal(c.Cols, found[0].Cols)) {
			found = append(found, c)
		}
	}
	return found
}
