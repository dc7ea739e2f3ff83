package check

import (
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// stored checks "stored(A, i)", and returns the Hi of its range.
func (c *checker) stored(call *syntax.Call) value {
	if len(call.Args) != 2 {
		c.values(call.Args)
		return c.errorf(call.Pos(), "stored takes 2 arguments, a csr buffer and a row, not %d", len(call.Args))
	}
	matrix, row := c.value(call.Args[0]), c.scalar(call.Args[1])
	sub := c.wantInteger(row, "the row of stored")
	if matrix.valid() && (matrix.array == nil || len(matrix.shape) != 2 || matrix.expr == nil || !matrix.expr.IsSparse()) {
		matrix = c.errorf(call.Args[0].Pos(), "the first argument of stored must name a buffer with format: csr")
	}
	switch x := c.bareIndex(call.Args[1]); {
	case x == nil:
	case matrix.valid():
		x.uses = append(x.uses, axisUse{matrix.expr.Buffer.Name, 0, matrix.shape[0], call.Args[1].Pos()})
	default:
		x.excused = true
	}
	if !matrix.valid() || sub == nil {
		return value{}
	}
	hi := c.exprs.Stored(matrix.expr.Buffer, sub)
	c.mention(hi, call.Pos())
	return c.broadcast(call.Pos(), []value{row}, typed(hi))
}

// subscriptsSparse reports whether an index is a whole subscript of a csr buffer in e.
func subscriptsSparse(e *ir.Expr, index *ir.Var) (found bool) {
	ir.Walk(func(e *ir.Expr) bool {
		found = found || e.IsSparse() && (e.Args[0].Var == index || e.Args[1].Var == index)
		return !found && e.Uses(index)
	}, e)
	return found
}
