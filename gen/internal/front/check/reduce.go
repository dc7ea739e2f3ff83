package check

import (
	"go/token"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

type reduction struct {
	kind  ir.Reduction
	takes typeSet
}

var reductions = map[string]reduction{
	"sum": {ir.Sum, numbers}, "prod": {ir.Prod, numbers}, "mean": {ir.Mean, floats},
	"min": {ir.Min, numbers}, "max": {ir.Max, numbers}, "argmin": {ir.ArgMin, numbers}, "argmax": {ir.ArgMax, numbers},
	"count": {ir.Count, bools}, "any": {ir.Any, bools}, "all": {ir.All, bools},
}

// reduceOver checks "f(body for ranges if cond)".
func (c *checker) reduceOver(e *syntax.Reduce) value {
	defer c.frame.push()()
	var indexes []*index
	for _, r := range e.Ranges {
		indexes = append(indexes, c.declareReduced(r))
	}
	before := len(c.errs)
	body, cond := c.scalar(e.Body), c.condition(e.Cond, c.scalar)
	ranges, ok := c.ranges(indexes, len(c.errs) > before)
	name := e.Func.Text
	r, known := reductions[name]
	switch {
	case c.funcs[name] != nil:
		return c.errorf(e.Pos(), "%s is a func of this spec, and only a built-in reduction takes a for", name)
	case !known && c.functionHint(name) != "":
		return c.errorf(e.Pos(), "%s is not a reduction, so it takes no for%s", name, c.functionHint(name))
	case !known:
		names := slices.Sorted(maps.Keys(reductions))
		return c.errorf(e.Pos(), "%s is not a reduction, so it takes no for; the reductions are %v%s", name, names, diag.DidYouMean(name, names))
	case r.kind.IsArg() && len(indexes) != 1:
		return c.errorf(e.Pos(), "%s takes one index, not %d", name, len(indexes))
	case !ok || !allValid(body, cond):
		return value{}
	}
	return c.broadcast(e.Pos(), append(boundsOf(indexes), body, cond), c.reduce(r, e.Pos(), body, func(body *ir.Expr) *ir.Expr {
		if !c.binders[ranges[0].Index] {
			c.binders[ranges[0].Index] = true
			return c.reduceBySteps(r.kind, body, cond.expr, ranges, indexes)
		}
		// An untyped reduction is wanted as a second type, and each introduces indexes of its own.
		renaming, copied := c.newRenaming(e.Pos()), slices.Clone(ranges)
		for i, span := range ranges {
			copied[i] = ir.Range{Lo: renaming.rename(span.Lo), Hi: renaming.rename(span.Hi), Index: renaming.fresh(span.Index)}
		}
		return c.reduceBySteps(r.kind, renaming.rename(body), renaming.rename(cond.expr), copied, indexes)
	}))
}

// reduceArray checks "f(array)".
func (c *checker) reduceArray(r reduction, name *syntax.Name, x value) value {
	if !x.valid() {
		return value{}
	}
	shape := x.shape
	switch {
	case !x.isArray() && x.array == nil && !c.mayLackAxes(x):
		return c.errorf(name.At, "%s takes a whole array or a for, as in %s(x[i] for i); this is a single value", name.Text, name.Text)
	case !x.isArray():
		shape = []*ir.Expr{c.exprs.Int(1)}
	case r.kind.IsArg() && len(shape) > 1:
		return c.errorf(name.At, "%s takes one index, so its array must have rank 1, not shape %s", name.Text, formatShape(shape))
	}
	loops, stepped := slices.Clone(c.loops), c.steppedArrays()
	return c.reduce(r, name.At, x, func(body *ir.Expr) *ir.Expr {
		for _, loop := range loops {
			if body.UsesAny(loop.carried) {
				loop.reduced = name.At
			}
		}
		if body.UsesAny(stepped) {
			c.errorf(name.At, "this loop starts at an array, so it runs for each element by itself, and %s cannot reduce its index over the whole array", name.Text)
		}
		ranges, renaming := c.indexAxes(shape, true, name.At)
		return c.exprs.Reduce(r.kind, renaming.rename(body), c.exprs.Bool(true), ranges...)
	})
}

// mayLackAxes reports whether a single value may be an array in other calls of the routine in hand.
func (c *checker) mayLackAxes(x value) bool {
	return c.frame.function != nil && !c.frame.elementwise() && x.expr != nil && len(x.expr.Free) == 0
}

// reduce types a reduction of body; build makes it from the typed body.
func (c *checker) reduce(r reduction, pos token.Pos, body value, build func(body *ir.Expr) *ir.Expr) value {
	if r.kind == ir.Sum && body.types() == bools {
		return c.errorf(pos, "sum takes numbers, not bool; to count what is true, write count(...)")
	}
	t, types, ok := c.common(operation{name: r.kind.String(), takes: r.takes}, pos, []value{body})
	if !ok {
		return value{}
	}
	if r.kind.IsArg() {
		t = body.defaultType()
	}
	return c.generic(t, types, func(t plan.Type) *ir.Expr { return build(c.as(body, t)) })
}
