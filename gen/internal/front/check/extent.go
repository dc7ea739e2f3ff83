package check

import (
	"go/constant"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A folded is an integer expression in canonical form. If folding overflowed or met a division by zero, trouble says so.
type folded struct {
	expr    *ir.Expr
	trouble string
}

const overflows = "overflows i32, whose limit is 2^31-1 (2147483647)"

// canonical folds the typed constants in e and orders its sums, so that extents agree exactly when they are one pointer.
func (c *checker) canonical(e *ir.Expr) folded {
	if len(e.Args) == 0 || e.Op == ir.OpLoad || e.Op == ir.OpReduce || e.Op == ir.OpResult || e.Type.IsFloat() {
		return folded{expr: e}
	}
	if f, ok := c.folded[e]; ok {
		return f
	}
	var f folded
	args := make([]*ir.Expr, len(e.Args))
	for i, arg := range e.Args {
		inner := c.canonical(arg)
		if args[i] = inner.expr; inner.trouble != "" {
			f.trouble = inner.trouble
		}
	}
	f.expr = c.exprs.WithArgs(e, args)
	switch {
	case e.Op == ir.OpSelect && args[0].Op == ir.OpConst:
		f = c.canonical(e.Args[2-args[0].Bits])
	case (e.Op == ir.OpLogicalAnd || e.Op == ir.OpLogicalOr) && args[0].Op == ir.OpConst:
		if f = c.canonical(e.Args[0]); args[0].IsBool(e.Op == ir.OpLogicalAnd) {
			f = c.canonical(e.Args[1])
		}
	case (e.Op == ir.OpLogicalAnd || e.Op == ir.OpLogicalOr) && args[1].IsBool(e.Op == ir.OpLogicalOr) && args[0].OfDims():
		f.expr = args[1]
	case !slices.ContainsFunc(args, func(arg *ir.Expr) bool { return arg.Op != ir.OpConst || arg.Type.IsFloat() }):
		c.foldTyped(&f)
	case e.Type == plan.I32 && c.spend(c.latest, c.polyWork(f.expr)):
		if e.Op == ir.OpMul && largest(c.exprs.Poly(args[0]))*largest(c.exprs.Poly(args[1])) > math.MaxInt32 {
			f.trouble = overflows
		}
		f.expr = c.exprs.Canonical(c.exactQuotient(f.expr))
	}
	c.folded[e] = f
	return f
}

// exactQuotient carries out a division of dims by a constant that divides every term, and any division by 1.
func (c *checker) exactQuotient(e *ir.Expr) *ir.Expr {
	if e.Op != ir.OpDiv {
		return e
	}
	by, _ := e.Args[1].Int()
	terms := slices.Clone(c.exprs.Poly(e.Args[0]))
	if by < 1 || by > 1 && !e.OfDims() || slices.ContainsFunc(terms, func(t ir.Term) bool { return t.Coef%by != 0 }) {
		return e
	}
	for i := range terms {
		terms[i].Coef /= by
	}
	return c.exprs.FromPoly(terms)
}

// polyWork estimates the cost of e's polynomial, given those of its operands.
func (c *checker) polyWork(e *ir.Expr) int {
	x, y := len(c.exprs.Poly(e.Args[0])), len(c.exprs.Poly(e.Args[len(e.Args)-1]))
	if e.Op == ir.OpMul {
		return 4 * x * y
	}
	return 2 * (x + y)
}

func largest(p ir.Poly) (coef int64) {
	for _, term := range p {
		coef = max(coef, term.Coef, -term.Coef)
	}
	return coef
}

// foldTyped evaluates an operation on integer and bool constants, where it can.
func (c *checker) foldTyped(f *folded) {
	e := f.expr
	if result, ok := foldBools(e.Op, e.Args); ok {
		f.expr = c.exprs.Bool(result)
		return
	}
	if result := c.exprs.FoldBits(e.Op, e.Args...); result != nil {
		f.expr = result
		return
	}
	args := make([]constant.Value, len(e.Args))
	for i, arg := range e.Args {
		args[i] = unwrap(arg.Bits, arg.Type)
	}
	result := foldExact(e.Op, args...)
	switch {
	case e.Op == ir.OpConvert && e.Stored.IsInteger():
		result = unwrap(wrap(args[0], e.Stored), e.Stored)
		if e.Stored == plan.I32 && !inRange(args[0], plan.I32) {
			f.trouble = overflows
		}
	case result == nil:
		if e.Op == ir.OpDiv || e.Op == ir.OpRem || e.Op == ir.OpMod {
			f.trouble = "has a division by zero"
		}
		return
	case result.Kind() == constant.Bool:
		f.expr = c.exprs.Bool(constant.BoolVal(result))
		return
	case e.Type == plan.I32 && !inRange(result, plan.I32):
		f.trouble = overflows
	}
	f.expr = c.exprs.Const(e.Type, wrap(result, e.Type))
}

// extent checks an integer expression of dims, and returns nil after an error.
func (c *checker) extent(e syntax.Expr, what string) *ir.Expr {
	v := c.value(e)
	if !v.valid() {
		return nil
	}
	if v.types()&integers == 0 {
		c.errorf(e.Pos(), "%s must be an integer, not %s", what, v.describe())
		return nil
	}
	if v.number != nil && !inRange(v.number.integer(), plan.I32) {
		c.errorf(e.Pos(), "%s is %s, which %s", what, v.number, overflows)
		return nil
	}
	x := c.want(v, plan.I32, what)
	if x == nil {
		return nil
	}
	switch f := c.canonical(x); {
	case !f.expr.OfDims() || v.isArray():
		c.errorf(e.Pos(), "%s must be an integer expression of dims and constants", what)
	case f.trouble != "":
		c.errorf(e.Pos(), "%s %s", what, f.trouble)
	case c.checkDivisors(f.expr, e.Pos(), what):
		return f.expr
	}
	return nil
}

// isNatural reports whether the canonical e is 0 or more for all dims. It errs towards false.
func (c *checker) isNatural(e *ir.Expr) bool {
	if known, ok := c.natural[e]; ok {
		return known
	}
	var natural bool
	switch e.Op {
	case ir.OpConst:
		v, _ := e.Int()
		natural = v >= 0
	case ir.OpDim, ir.OpAbs, ir.OpPopcount, ir.OpClz, ir.OpCtz:
		natural = true
	case ir.OpAdd, ir.OpMul, ir.OpDiv, ir.OpMin, ir.OpShl:
		natural = c.isNatural(e.Args[0]) && c.isNatural(e.Args[1])
	case ir.OpMax, ir.OpAnd:
		natural = c.isNatural(e.Args[0]) || c.isNatural(e.Args[1])
	case ir.OpRem, ir.OpShr:
		natural = c.isNatural(e.Args[0])
	}
	c.natural[e] = natural
	return natural
}

// neverNegative reports whether p is 0 or more for all dims. It errs towards false.
func (c *checker) neverNegative(p ir.Poly) bool {
	return !slices.ContainsFunc(p, func(term ir.Term) bool {
		return term.Coef < 0 || slices.ContainsFunc(term.Atoms, func(atom *ir.Expr) bool { return !c.isNatural(atom) })
	})
}

// tempExtent returns the extent of an undeclared temp whose index runs up to hi. An empty range
// makes an empty temp, so the extent stops at 0 unless a declared buffer rules such dims out.
func (c *checker) tempExtent(hi *ir.Expr) *ir.Expr {
	if v, ok := hi.Int(); ok {
		return c.exprs.Int(max(v, 0))
	}
	if c.isNatural(hi) || c.extents[hi] {
		return hi
	}
	for extent := range c.extents {
		if c.spend(c.latest, 4) && c.neverNegative(c.exprs.Poly(hi).Sub(c.exprs.Poly(extent))) {
			return hi
		}
	}
	return c.exprs.Apply(ir.OpMax, hi, c.exprs.Int(0))
}
