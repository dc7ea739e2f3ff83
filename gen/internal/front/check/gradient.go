package check

import (
	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
)

// grad checks "grad(loss, w, ...)". It adds a statement for each result, which package gradient turns into a backward pass.
func (c *checker) grad(name *syntax.Name, args []value) []value {
	if len(args) < 2 {
		c.errorf(name.At, "grad takes a loss and what to differentiate it by, as in grad(loss, w), not %s", plural(len(args), "argument"))
		return nil
	}
	loss, before := args[0], c.faults
	switch {
	case loss.isArray():
		c.errorf(loss.pos, "the loss of grad must be a float scalar, not an array of shape %s; reduce it, as in sum(...)", formatShape(loss.shape))
	case !loss.defaultType().IsFloat():
		c.errorf(loss.pos, "the loss of grad must be a float scalar, not %s", loss.describe())
	}
	for _, by := range args[1:] {
		c.checkDifferentiable(by)
	}
	if c.faults > before || !c.canHoist(name, args...) {
		return nil
	}
	pos := c.callerPos(name.At)
	if loss.expr == nil || loss.expr.Op != ir.OpLoad || len(loss.expr.Args) > 0 {
		loss = c.copyOf(loss, loss.defaultType(), c.label("grad.loss"), pos)
	}
	c.differentiates = true
	var results []value
	for _, by := range args[1:] {
		results = append(results, c.gradBy(name, loss, by))
	}
	return results
}

func (c *checker) checkDifferentiable(by value) {
	switch e := by.expr; {
	case e == nil || e.Op != ir.OpParam && (by.array == nil || e.Op != ir.OpLoad || e.Buffer.Data != nil):
		c.errorf(by.pos, "grad differentiates by a buffer, a temp or a param; assign this value to a temp, and compute the loss from that")
	case !e.Type.IsFloat():
		c.errorf(by.pos, "grad differentiates by floats, not by %s", e.Type)
	case e.IsSparse():
		c.errorf(by.pos, "grad cannot differentiate by the csr buffer %s, only by the dense operand of its products", e.Buffer.Name)
	}
}

// gradBy returns the derivative by a param or an array. That by a sub-array is the same part of the one by its buffer.
func (c *checker) gradBy(name *syntax.Name, loss, by value) value {
	whole, label := by, ""
	if by.expr.Op == ir.OpParam {
		label = by.expr.Param.Name
	} else {
		whole, label = c.owners[by.expr.Buffer].value, by.expr.Buffer.Name
	}
	pos := c.callerPos(name.At)
	result := c.newTemp("grad."+label, pos, by.expr.Type, whole.shape)
	c.emit(pos, c.assignWhole(pos, result, c.exprs.Apply(ir.OpGrad, loss.expr, whole.expr)))
	if result.whole = name; len(by.prefix()) > 0 {
		result.expr, result.shape, result.view = c.exprs.Load(result.expr.Buffer, by.expr.Args...), by.shape, &view{by.prefix(), nil}
	}
	return result
}

// stopGrad checks "stopgrad(x)".
func (c *checker) stopGrad(name *syntax.Name, x value) value {
	if !c.takes(operation{name: name.Text, takes: floats}, name.At, x) {
		return value{}
	}
	if x.expr == nil {
		return x
	}
	c.differentiates = true
	return c.broadcast(name.At, []value{x}, value{expr: c.exprs.Apply(ir.OpStopGrad, x.expr), packed: x.packed})
}
