package check

import (
	"go/token"
	"math"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An index belongs to a statement, a reduction or a func's loop.
type index struct {
	name     syntax.Name
	variable *ir.Var
	// given is set if it has a range; lo and hi are then its bounds, or invalid.
	given  bool
	lo, hi value
	// step is more than 1 for range(lo, hi, step): see stride.go.
	step int64
	// uses has the axes that it subscripts alone. It is excused if one belongs to an invalid array.
	uses    []axisUse
	excused bool
}

type axisUse struct {
	array  string
	axis   int
	extent *ir.Expr
	pos    token.Pos
}

// declareIndex adds the index of a statement or a func's loop to the innermost scope. Its range may use the indexes before it.
func (c *checker) declareIndex(r syntax.Range) *index {
	x := c.declareReduced(r)
	switch {
	case x.hi.expr != nil && x.hi.expr.Op == ir.OpStored:
		x.hi = c.errorf(r.Over.Pos(), "only a reduction can range over stored entries, as in sum(... for j in stored(A, i)); "+
			"to add up a column, write y[j] = sum(A[i, j] * x[i] for i)")
	case x.step > 1 && allValid(x.lo, x.hi):
		c.countSteps(x)
	}
	return x
}

// declareReduced is declareIndex for a reduction, which may also range over stored entries, and sees to steps itself.
func (c *checker) declareReduced(r syntax.Range) *index {
	x := &index{name: r.Index, variable: c.newIndex(r.Index.Text), given: r.Over != nil}
	if x.given {
		x.lo, x.hi, x.step = c.bounds(r.Over)
	}
	name := r.Index.Text
	switch sym, outer := c.symbols[name], c.frame.lookup(name); {
	case name == "_":
		return x
	case c.frame.innermost()[name] != nil:
		c.errorf(r.Index.At, "index %s is repeated", name)
		x.excused, outer.index.given, outer.index.hi = true, true, value{}
		return x
	case sym != nil && c.frame.function == nil && outer == nil:
		c.errorf(r.Index.At, "index %s has the name of a %s; choose another%s", name, sym.kind, c.note(sym.name.At, "the other "+name+" is here"))
		x.excused, sym.read = true, true
	}
	c.frame.innermost()[name] = &local{value: typed(c.exprs.Var(x.variable)), index: x}
	return x
}

// bounds checks what follows "in".
func (c *checker) bounds(over syntax.Expr) (lo, hi value, step int64) {
	lo = typed(c.exprs.Int(0))
	call, ok := over.(*syntax.Call)
	switch {
	case !ok || c.funcs[call.Func.Text] != nil:
	case call.Func.Text == "stored":
		return lo, c.stored(call), 1
	case call.Func.Text != "range":
	case len(call.Args) == 1:
		return lo, c.bound(call.Args[0]), 1
	case len(call.Args) == 2:
		return c.bound(call.Args[0]), c.bound(call.Args[1]), 1
	case len(call.Args) == 3:
		lo, hi = c.bound(call.Args[0]), c.bound(call.Args[1])
		if step = c.stride(call.Args[2]); step == 0 {
			hi = value{}
		}
		return lo, hi, step
	default:
		return lo, c.errorf(call.Pos(), "range takes 1 to 3 arguments, as in range(lo, hi, step), not %d", len(call.Args)), 1
	}
	return lo, c.bound(over), 1
}

// bound returns one end of a range as a canonical i32. A wider value saturates, so that it cannot wrap into range.
func (c *checker) bound(e syntax.Expr) value {
	v := c.scalar(e)
	x := c.wantInteger(v, "the bound of a range")
	if x == nil {
		return value{}
	}
	if t := x.Type; t != plan.I32 {
		if x = c.exprs.Apply(ir.OpMin, x, c.exprs.Const(t, math.MaxInt32)); t.IsSigned() {
			x = c.exprs.Apply(ir.OpMax, x, c.exprs.Const(t, ^uint64(math.MaxInt32)))
		}
		x = c.exprs.Convert(plan.I32, x)
	}
	f := c.canonical(x)
	if f.trouble != "" && x.OfDims() && c.frame.function == nil {
		return c.errorf(e.Pos(), "the bound of this range %s", f.trouble)
	}
	return value{expr: f.expr, pos: v.pos, shape: v.shape, whole: v.whole}
}

// ranges returns the range of each index, once all that they subscript has been checked.
// If that had errors, an index that subscripts nothing raises no more.
func (c *checker) ranges(indexes []*index, failed bool) (ranges []ir.Range, ok bool) {
	ok = true
	for _, x := range indexes {
		if !x.given {
			x.lo, x.hi = typed(c.exprs.Int(0)), c.inferExtent(x, failed)
		}
		ok = ok && allValid(x.lo, x.hi)
		ranges = append(ranges, ir.Range{Index: x.variable, Lo: x.lo.expr, Hi: x.hi.expr})
	}
	return ranges, ok
}

func (c *checker) inferExtent(x *index, failed bool) value {
	name := x.name.Text
	if len(x.uses) == 0 {
		if x.excused || failed {
			return value{}
		}
		return c.errorf(x.name.At, "cannot infer the range of index %s, since it subscripts no axis alone; give it one, as in for %s in N", name, name)
	}
	first := x.uses[0]
	for _, use := range x.uses[1:] {
		if use.extent != first.extent {
			return c.errorf(use.pos, "the extents for index %s do not agree: axis %d of %s has %s and axis %d of %s has %s; to cover part of an axis, give a range, as in for %s in %s",
				name, first.axis, first.array, first.extent, use.axis, use.array, use.extent, name, first.extent)
		}
	}
	return typed(first.extent)
}

// boundsOf returns the bounds of indexes whose ranges are known, for their shapes.
func boundsOf(indexes []*index) (bounds []value) {
	for _, x := range indexes {
		bounds = append(bounds, x.lo, x.hi)
	}
	return bounds
}
