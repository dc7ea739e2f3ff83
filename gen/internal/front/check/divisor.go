package check

import (
	"fmt"
	"go/token"

	"github.com/kiln/kiln/gen/internal/ir"
)

// checkDivisors refuses a division by zero in the canonical host expression e, which what names: now if it is
// certain, else when the dims are given. Package flow adds the checks that need a param or a pass number.
func (c *checker) checkDivisors(e *ir.Expr, pos token.Pos, what string) (ok bool) {
	for _, d := range c.exprs.Divisions(e) {
		switch {
		case !c.spend(pos, 4):
			return false
		case d.Divisor().IsInt(0) && d.Reached.IsBool(true):
			c.errorf(pos, "%s has a division by zero", what)
			return false
		case d.OfDims() && !c.isPositive(d.Divisor()):
			c.requireDivisor(d, what)
		}
	}
	return true
}

func (c *checker) requireDivisor(d ir.Division, what string) {
	c.require(c.exprs.Apply(ir.OpNot, c.exprs.ByZero(d)), fmt.Sprintf("%s has a division by zero: in %s, the divisor %s is 0", what, d.Expr, d.Divisor()))
}

// checkRangeDivisors checks the bounds of a statement.
func (c *checker) checkRangeDivisors(pos token.Pos, s *ir.Stmt) {
	for _, r := range s.Ranges {
		what := fmt.Sprintf("the range of %s in %s", r.Index.Name, c.block.owner)
		c.checkDivisors(r.Lo, pos, what)
		c.checkDivisors(r.Hi, pos, what)
	}
}

// isPositive reports whether the canonical e is above 0 for all dims. It errs towards false.
func (c *checker) isPositive(e *ir.Expr) bool {
	if v, ok := e.Int(); ok {
		return v > 0
	}
	if e.Op == ir.OpMax {
		return c.isPositive(e.Args[0]) || c.isPositive(e.Args[1])
	}
	rest, constant := c.exprs.Poly(e).SplitConst()
	return constant > 0 && c.neverNegative(rest)
}
