package check

import (
	"fmt"
	"go/constant"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// extentOf checks "len(x)" and "len(x, axis)".
func (c *checker) extentOf(e *syntax.Call) value {
	if n := len(e.Args); n != 1 && n != 2 {
		c.values(e.Args)
		return c.errorf(e.Pos(), "len takes an array and an optional axis, not %s", plural(n, "argument"))
	}
	x, axis := c.measured(e.Args[0]), int64(0)
	if len(e.Args) == 2 {
		var ok bool
		if axis, ok = c.fixed(c.value(e.Args[1]), "the axis of len"); !ok {
			return value{}
		}
	}
	rank := int64(len(x.shape))
	switch {
	case !x.valid():
		return value{}
	case rank == 0:
		return c.errorf(e.Pos(), "len takes an array, and this is a single value")
	case axis < -rank || axis >= rank:
		return c.errorf(e.Args[1].Pos(), "an array of shape %s has no axis %d", formatShape(x.shape), axis)
	}
	extent := typed(x.shape[(axis+rank)%rank])
	if x.array != nil && x.array.table != nil && x.array.table.rows != nil && len(x.prefix()) == 1 {
		length := c.withDefaultType(c.tableElement(x.array.table.rows, x.prefix(), e.Pos()))
		if extent = typed(length.expr); !length.valid() {
			return value{}
		}
	}
	if n, ok := extent.expr.Int(); ok && c.frame.constant {
		return exact(constant.MakeInt64(n)).value()
	}
	return extent
}

// measured checks the array of a len. Since no element is read, an index may choose a sub-array.
func (c *checker) measured(arg syntax.Expr) value {
	e, ok := arg.(*syntax.Index)
	if !ok || e.Leading {
		return c.value(arg)
	}
	array := c.indexed(e)
	outer := array
	outer.shape = array.shape[:min(len(e.Subs), len(array.shape))]
	s := c.subscripts(e, outer, false)
	switch {
	case s == nil:
		return value{}
	case slices.ContainsFunc(s.operands, value.isArray):
		return c.errorf(e.Pos(), "len takes one array, so the subscripts of %s must be single values", e.Array.Text)
	}
	array.shape, array.view = array.shape[len(s.subs):], &view{prefix: slices.Concat(array.prefix(), s.subs)}
	return array
}

// fixed returns an integer that must be known when generating.
func (c *checker) fixed(v value, what string) (n int64, ok bool) {
	x := c.wantInteger(v, what)
	if x == nil {
		return 0, false
	}
	if n, ok = c.canonical(x).expr.Int(); !ok || v.isArray() {
		c.errorf(v.pos, "%s must be fixed: it may use numbers, consts and fixed dims", what)
		return 0, false
	}
	return n, true
}

// flatIndex checks "flat_index(x)".
func (c *checker) flatIndex(name *syntax.Name, x value) value {
	return value{expr: c.flatten(c.axisSubscripts(x.shape), x.shape), shape: x.shape, whole: name}
}

// flatten returns the row-major position of an element.
func (c *checker) flatten(subs, shape []*ir.Expr) *ir.Expr {
	at := c.exprs.Int(0)
	for axis, sub := range subs {
		switch {
		case shape[axis].IsInt(1):
		case at.IsInt(0):
			at = sub
		default:
			at = c.exprs.Apply(ir.OpAdd, c.exprs.Apply(ir.OpMul, at, shape[axis]), sub)
		}
	}
	return at
}

// unflatten returns the subscripts of the element at a row-major position.
func (c *checker) unflatten(at *ir.Expr, shape []*ir.Expr) []*ir.Expr {
	subs := make([]*ir.Expr, len(shape))
	first := slices.IndexFunc(shape, func(extent *ir.Expr) bool { return !extent.IsInt(1) })
	for axis, extent := range slices.Backward(shape) {
		switch {
		case extent.IsInt(1) || extent.IsInt(0):
			subs[axis] = c.exprs.Int(0)
		case axis == first:
			subs[axis] = at
		default:
			subs[axis], at = c.exprs.Apply(ir.OpRem, at, extent), c.exprs.Apply(ir.OpDiv, at, extent)
		}
	}
	return subs
}

// elements returns the size of a shape. It does not wrap, as an i32 would.
func (c *checker) elements(shape []*ir.Expr) *ir.Expr {
	count := c.exprs.Const(plan.I64, 1)
	for _, extent := range shape {
		wide := c.exprs.Convert(plan.I64, extent)
		if !count.IsInt(1) {
			wide = c.exprs.Apply(ir.OpMul, count, wide)
		}
		count = c.canonical(wide).expr
	}
	return count
}

// product returns the size of a shape as a canonical i32.
func (c *checker) product(shape []*ir.Expr) folded {
	count := c.exprs.Int(1)
	for _, extent := range shape {
		count = c.exprs.Apply(ir.OpMul, count, extent)
	}
	return c.canonical(count)
}

func (c *checker) sameSize(a, b []*ir.Expr) bool {
	x, y := c.product(a), c.product(b)
	return slices.Equal(a, b) || x.expr == y.expr && x.trouble == "" && y.trouble == ""
}

// reshape checks "reshape(x, extents...)".
func (c *checker) reshape(e *syntax.Call) value {
	if len(e.Args) == 0 || len(e.Args) > 1+syntax.MaxRank {
		c.values(e.Args)
		return c.errorf(e.Pos(), "reshape takes an array and up to %d extents, as in reshape(x, Rows, 3)", syntax.MaxRank)
	}
	x := c.value(e.Args[0])
	shape, ok := c.newShape(e, x)
	if !ok {
		return value{}
	}
	renaming := c.newRenaming(e.Pos())
	for axis, sub := range c.regroup(x.shape, shape) {
		renaming.values[c.axes[len(x.shape)-1-axis]] = sub
	}
	var known plan.Type
	if x = c.asArray(x); x.expr != nil {
		known = x.expr.Type
	}
	v := c.generic(known, x.types(), func(t plan.Type) *ir.Expr { return renaming.rename(c.as(x, t)) })
	v.shape, v.whole, v.packed = shape, &e.Func, x.packed
	return v.subscriptable()
}

// newShape checks the extents that reshape gives x. One may be -1, for what the others leave.
func (c *checker) newShape(e *syntax.Call, x value) (shape []*ir.Expr, ok bool) {
	ok = x.valid()
	rest := -1
	for axis, arg := range e.Args[1:] {
		extent := c.extent(arg, "an extent of reshape")
		switch {
		case extent == nil:
			ok = false
		case extent.IsInt(-1) && rest < 0:
			rest, extent = axis, c.exprs.Int(1)
		case extent.Op == ir.OpConst && !c.isNatural(extent):
			c.errorf(arg.Pos(), "an extent of reshape is negative: %s; only one may be -1, for what the others leave", extent)
			ok = false
		case !c.isNatural(extent):
			c.require(c.exprs.Apply(ir.OpLe, c.exprs.Int(0), extent), fmt.Sprintf("the extent %s of reshape is negative", extent))
		}
		shape = append(shape, extent)
	}
	if !ok {
		return nil, false
	}
	if rest >= 0 {
		shape[rest] = c.remainingExtent(x.shape, shape)
		c.noteQuotients(shape[rest : rest+1])
	}
	if c.sameSize(x.shape, shape) {
		return shape, true
	}
	from, to := c.elements(x.shape), c.elements(shape)
	message := fmt.Sprintf("reshape cannot give an array of shape %s the shape %s: the counts of elements do not agree", formatShape(x.shape), formatShape(shape))
	switch {
	case from.Op == ir.OpConst && to.Op == ir.OpConst && from != to:
		c.refuse(e.Pos(), fmt.Sprintf("%s, being %s and %s", message, from, to))
		return shape, !c.reached.IsBool(true)
	case c.product(x.shape).trouble != "" || c.product(shape).trouble != "":
		c.errorf(e.Pos(), "reshape counts the elements of an array of shape %s, which %s", formatShape(x.shape), overflows)
		return nil, false
	}
	c.require(c.exprs.Apply(ir.OpEq, from, to), message)
	return shape, true
}

// remainingExtent returns the size of from over that of others.
func (c *checker) remainingExtent(from, others []*ir.Expr) *ir.Expr {
	from = slices.Clone(from)
	others = slices.DeleteFunc(slices.Clone(others), func(extent *ir.Expr) bool {
		at := slices.Index(from, extent)
		if at >= 0 {
			from = slices.Delete(from, at, at+1)
		}
		return at >= 0
	})
	divisor := c.exprs.Apply(ir.OpMax, c.product(others).expr, c.exprs.Int(1))
	return c.canonical(c.exprs.Apply(ir.OpDiv, c.product(from).expr, divisor)).expr
}

// regroup returns the subscripts in from of the element of to at checker.axes. It flattens
// the shortest runs of axes that have the same size, so that the others need no division.
func (c *checker) regroup(from, to []*ir.Expr) []*ir.Expr {
	var subs []*ir.Expr
	at := c.axisSubscripts(to)
	for len(from) > 0 {
		m, n := c.lastRuns(from, to)
		subs = append(c.unflatten(c.flatten(at[n:], to[n:]), from[m:]), subs...)
		from, to, at = from[:m], to[:n], at[:n]
	}
	return subs
}

// lastRuns returns where the shortest ends of two shapes that have the same size start, or 0 for both.
func (c *checker) lastRuns(from, to []*ir.Expr) (m, n int) {
	for m = len(from) - 1; m > 0; m-- {
		for n = len(to); n >= 0; n-- {
			if c.sameSize(from[m:], to[n:]) {
				return m, n
			}
		}
	}
	return 0, 0
}
