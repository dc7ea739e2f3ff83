package gradient

import (
	"cmp"
	"math"

	"github.com/kiln/kiln/gen/internal/ir"
)

// partial returns the share of the adjoint of a scalar function's i'th operand, given the function's. It counts only where cond holds, if that is set.
func (c *chain) partial(e *ir.Expr, i int, adjoint *ir.Expr) (value, cond *ir.Expr) {
	a, b, result := e.Args[0], e.Args[len(e.Args)-1], cmp.Or(c.results[e], e)
	either := func(first, second *ir.Expr) *ir.Expr { return [...]*ir.Expr{first, second}[i] }
	switch e.Op {
	case ir.OpSelect:
		return adjoint, [...]*ir.Expr{1: a, 2: c.Not(a)}[i]
	case ir.OpConvert:
		return c.Convert(a.Type, adjoint), nil
	case ir.OpAdd:
		return adjoint, nil
	case ir.OpNeg:
		return c.neg(adjoint), nil
	case ir.OpSub:
		return either(adjoint, c.neg(adjoint)), nil
	case ir.OpMul:
		return c.Mul(adjoint, e.Args[1-i]), nil
	case ir.OpFma:
		if i == 2 {
			return adjoint, nil
		}
		return c.Mul(adjoint, e.Args[1-i]), nil
	case ir.OpDiv:
		return c.div(either(adjoint, c.neg(c.Mul(adjoint, result))), b), nil
	case ir.OpRem:
		return either(adjoint, c.neg(c.Mul(adjoint, c.Apply(ir.OpTrunc, c.div(a, b))))), nil
	case ir.OpMod:
		return either(adjoint, c.neg(c.Mul(adjoint, c.Apply(ir.OpFloor, c.div(a, b))))), nil
	case ir.OpMin:
		return adjoint, either(c.lt(a, b), c.Not(c.lt(a, b)))
	case ir.OpMax:
		return adjoint, either(c.lt(b, a), c.Not(c.lt(b, a)))
	case ir.OpHypot:
		return c.Mul(adjoint, c.div(e.Args[i], result)), c.Not(c.isZero(result))
	case ir.OpAtan2:
		radius := c.Apply(ir.OpHypot, a, b)
		return c.Mul(adjoint, c.div(c.div(either(b, c.neg(a)), radius), radius)), nil
	case ir.OpPow:
		if i == 1 {
			return c.Mul(adjoint, c.Mul(result, c.Apply(ir.OpLog, a))), c.Not(c.isZero(a))
		}
		return c.Mul(adjoint, c.powerRule(a, b)), nil
	case ir.OpLog:
		return c.div(adjoint, a), nil
	}
	return c.Mul(adjoint, c.derivative(e.Op, a, result)), nil
}

// powerRule returns the derivative of pow(a, b) by a.
func (x *expander) powerRule(a, b *ir.Expr) *ir.Expr {
	switch n, constant := b.Float(); {
	case !constant:
		return x.where([]*ir.Expr{x.Not(x.isZero(b))}, x.Mul(b, x.Apply(ir.OpPow, a, x.Sub(b, x.constant(b, 1)))))
	case n == 0 || n == 1:
		return b
	case n == 2:
		return x.Mul(b, a)
	case n == 3:
		return x.Mul(b, x.Mul(a, a))
	default:
		return x.Mul(b, x.Apply(ir.OpPow, a, x.constant(b, n-1)))
	}
}

// derivative returns that of a function of one float at a, where its value is result.
func (x *expander) derivative(op ir.Op, a, result *ir.Expr) *ir.Expr {
	k := func(v float64) *ir.Expr { return x.constant(a, v) }
	// Unlike 1 - v*v, this keeps its digits near 1.
	oneLessSquare := func(v *ir.Expr) *ir.Expr { return x.Mul(x.Sub(k(1), v), x.Add(k(1), v)) }
	switch op {
	case ir.OpAbs:
		return x.Apply(ir.OpSign, a)
	case ir.OpSqrt:
		return x.div(k(0.5), result)
	case ir.OpRsqrt:
		return x.Mul(k(-0.5), x.div(result, a))
	case ir.OpExp:
		return result
	case ir.OpExp2:
		return x.Mul(k(math.Ln2), result)
	case ir.OpExpm1:
		return x.Apply(ir.OpExp, a)
	case ir.OpLog2:
		return x.div(k(math.Log2E), a)
	case ir.OpLog10:
		return x.div(k(math.Log10E), a)
	case ir.OpLog1p:
		return x.div(k(1), x.Add(k(1), a))
	case ir.OpSin:
		return x.Apply(ir.OpCos, a)
	case ir.OpCos:
		return x.neg(x.Apply(ir.OpSin, a))
	case ir.OpTan:
		return x.Add(k(1), x.Mul(result, result))
	case ir.OpAsin:
		return x.Apply(ir.OpRsqrt, oneLessSquare(a))
	case ir.OpAcos:
		return x.neg(x.Apply(ir.OpRsqrt, oneLessSquare(a)))
	case ir.OpAtan:
		return x.div(k(1), x.Add(k(1), x.Mul(a, a)))
	case ir.OpSinh:
		return x.Apply(ir.OpCosh, a)
	case ir.OpCosh:
		return x.Apply(ir.OpSinh, a)
	case ir.OpTanh:
		return oneLessSquare(result)
	case ir.OpErf:
		return x.Mul(k(2/math.SqrtPi), x.Apply(ir.OpExp, x.neg(x.Mul(a, a))))
	case ir.OpErfc:
		return x.neg(x.derivative(ir.OpErf, a, nil))
	case ir.OpSigmoid:
		return x.Mul(result, x.Sub(k(1), result))
	}
	panic("gradient: no derivative for " + op.String())
}
