package check

import (
	"fmt"
	"go/token"

	"github.com/kiln/kiln/gen/internal/ir"
)

// checkDivisors refuses a division by zero in the canonical host expression e, which what names: now if it is
// certain, else when the dims are given. Package flow adds the checks that need a param or a pass number.
func (c *checker) checkDivisors(e *ir.Expr, pos token.Pos, what string) (ok bool) {
	divisions, ok := c.possibleDivisions(e, pos, what)
	for _, d := range divisions {
		c.requireDivisor(d, what)
	}
	return ok
}

// possibleDivisions returns the divisions in e that some dims make divisions by zero. It gives an error if all do.
func (c *checker) possibleDivisions(e *ir.Expr, pos token.Pos, what string) (divisions []ir.Division, ok bool) {
	for _, d := range c.exprs.Divisions(e) {
		switch {
		case !c.spend(pos, 4):
			return nil, false
		case d.Divisor().IsInt(0) && d.Reached.IsBool(true):
			c.errorf(pos, "%s has a division by zero", what)
			return nil, false
		case d.OfDims() && !c.isPositive(d.Divisor()):
			divisions = append(divisions, d)
		}
	}
	return divisions, true
}

func (c *checker) requireDivisor(d ir.Division, what string) {
	c.require(c.exprs.Apply(ir.OpNot, c.exprs.ByZero(d)), fmt.Sprintf("%s has a division by zero: in %s, the divisor %s is 0", what, d.Expr, d.Divisor()))
}

// checkRangeDivisors checks the bounds of a statement. A rule that no program uses requires nothing of the dims.
func (c *checker) checkRangeDivisors(rule string, pos token.Pos, s *ir.Stmt) {
	for _, r := range s.Ranges {
		what := fmt.Sprintf("the range of %s in rule %s", r.Index.Name, rule)
		for _, bound := range []*ir.Expr{r.Lo, r.Hi} {
			if c.program != "" {
				c.checkDivisors(bound, pos, what)
			} else {
				c.possibleDivisions(bound, pos, what)
			}
		}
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
