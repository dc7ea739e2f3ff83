package check

import (
	"go/constant"
	"go/token"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/loops"
)

var goOperators = map[ir.Op]token.Token{
	ir.OpAdd: token.ADD, ir.OpSub: token.SUB, ir.OpMul: token.MUL, ir.OpDiv: token.QUO, ir.OpRem: token.REM,
	ir.OpAnd: token.AND, ir.OpOr: token.OR, ir.OpXor: token.XOR,
	ir.OpEq: token.EQL, ir.OpNe: token.NEQ, ir.OpLt: token.LSS, ir.OpLe: token.LEQ,
	ir.OpShl: token.SHL, ir.OpShr: token.SHR, ir.OpNeg: token.SUB, ir.OpComplement: token.XOR,
}

// foldExact applies op without rounding to operands that are all Int or all Float.
// It returns nil where there is no exact result.
func foldExact(op ir.Op, args ...constant.Value) constant.Value {
	x, y, goOp := args[0], args[len(args)-1], goOperators[op]
	whole := x.Kind() == constant.Int
	switch op {
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe:
		return constant.MakeBool(constant.Compare(x, goOp, y))
	case ir.OpNeg, ir.OpComplement:
		return constant.UnaryOp(goOp, x, 0)
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor:
		return constant.BinaryOp(x, goOp, y)
	case ir.OpDiv, ir.OpRem:
		if constant.Sign(y) == 0 {
			return nil
		}
		if whole && op == ir.OpDiv {
			goOp = token.QUO_ASSIGN
		}
		return constant.BinaryOp(x, goOp, y)
	case ir.OpMod:
		if !whole || constant.Sign(y) == 0 {
			return nil
		}
		rem := constant.BinaryOp(x, token.REM, y)
		if constant.Sign(rem)*constant.Sign(y) < 0 {
			return constant.BinaryOp(rem, token.ADD, y)
		}
		return rem
	case ir.OpShl, ir.OpShr:
		count, fits := constant.Uint64Val(y)
		if !fits || count > maxBits {
			count = maxBits + 1
		}
		return constant.Shift(x, goOp, uint(count))
	case ir.OpAbs:
		return foldExact(ir.OpMax, x, constant.UnaryOp(token.SUB, x, 0))
	case ir.OpMin, ir.OpMax:
		if constant.Compare(x, token.LSS, y) == (op == ir.OpMin) {
			return x
		}
		return y
	case ir.OpSign:
		if whole {
			return constant.MakeInt64(int64(constant.Sign(x)))
		}
	}
	return nil
}

var unaryMath = map[ir.Op]func(float64) float64{
	ir.OpAbs: math.Abs, ir.OpFloor: math.Floor, ir.OpCeil: math.Ceil, ir.OpTrunc: math.Trunc, ir.OpRound: math.RoundToEven,
	ir.OpSqrt: math.Sqrt, ir.OpExp: math.Exp, ir.OpExp2: math.Exp2, ir.OpExpm1: math.Expm1,
	ir.OpLog: math.Log, ir.OpLog2: math.Log2, ir.OpLog10: loops.Log10, ir.OpLog1p: math.Log1p,
	ir.OpSin: math.Sin, ir.OpCos: math.Cos, ir.OpTan: math.Tan, ir.OpAsin: math.Asin, ir.OpAcos: math.Acos, ir.OpAtan: math.Atan,
	ir.OpSinh: math.Sinh, ir.OpCosh: math.Cosh, ir.OpTanh: math.Tanh, ir.OpErf: math.Erf, ir.OpErfc: math.Erfc,
	ir.OpNeg:     func(x float64) float64 { return -x },
	ir.OpRsqrt:   func(x float64) float64 { return 1 / math.Sqrt(x) },
	ir.OpSigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	ir.OpSign: func(x float64) float64 {
		if x == 0 || math.IsNaN(x) {
			return x
		}
		return math.Copysign(1, x)
	},
}

var binaryMath = map[ir.Op]func(x, y float64) float64{
	ir.OpPow: math.Pow, ir.OpAtan2: math.Atan2, ir.OpHypot: math.Hypot,
	ir.OpAdd: func(x, y float64) float64 { return x + y },
	ir.OpSub: func(x, y float64) float64 { return x - y },
	ir.OpMul: func(x, y float64) float64 { return x * y },
	ir.OpDiv: func(x, y float64) float64 { return x / y },
	ir.OpMin: func(x, y float64) float64 { return min(x, y) },
	ir.OpMax: func(x, y float64) float64 { return max(x, y) },
	ir.OpMod: func(x, y float64) float64 {
		rem := math.Mod(x, y)
		if rem != 0 && (rem < 0) != (y < 0) {
			rem += y
		}
		return rem
	},
}

// foldFloat applies op in f64.
func (c *checker) foldFloat(op ir.Op, args []value) value {
	x, y := args[0].number.float(), args[len(args)-1].number.float()
	switch op {
	case ir.OpEq, ir.OpNe:
		return typed(c.exprs.Bool((x == y) == (op == ir.OpEq)))
	case ir.OpLt, ir.OpLe:
		return typed(c.exprs.Bool(x < y || op == ir.OpLe && x == y))
	case ir.OpIsNaN:
		return typed(c.exprs.Bool(math.IsNaN(x)))
	case ir.OpIsInf:
		return typed(c.exprs.Bool(math.IsInf(x, 0)))
	case ir.OpFma:
		return rounded(math.FMA(x, args[1].number.float(), y)).value()
	}
	if len(args) == 1 {
		return rounded(unaryMath[op](x)).value()
	}
	return rounded(binaryMath[op](x, y)).value()
}

// fold applies an operation to untyped constants that it takes. It declines where the device must decide.
func (c *checker) fold(o operation, pos token.Pos, args []value) (v value, ok bool) {
	asFloat := o.takes == floats || o.takes&floats != 0 && slices.ContainsFunc(args, func(v value) bool { return v.number.isFloat() })
	result, operands := new(number), make([]constant.Value, len(args))
	for i, arg := range args {
		switch n := arg.number; {
		case !asFloat:
			operands[i] = n.integer()
			if result.lost == nil {
				result.lost = n.lost
			}
		case n.exact != nil:
			c.usedAsFloat(n, arg.pos)
			operands[i] = constant.ToFloat(n.exact)
			result.rounded = result.rounded || n.rounded
		}
	}
	if slices.Contains(operands, nil) {
		return c.foldFloat(o.op, args), true
	}
	result.exact = foldExact(o.op, operands...)
	switch divides := o.op == ir.OpDiv || o.op == ir.OpRem || o.op == ir.OpMod && !asFloat; {
	case result.exact == nil && divides && c.frame.function == nil:
		return c.errorf(pos, "division by zero in a constant; for an infinity or NaN write inf or nan"), true
	case result.exact == nil && asFloat:
		return c.foldFloat(o.op, args), true
	case result.exact == nil:
		// The func may guard this division, and only its arguments made it constant.
		return value{}, false
	case result.exact.Kind() == constant.Bool:
		return typed(c.exprs.Bool(constant.BoolVal(result.exact))), true
	case o.op == ir.OpDiv && !asFloat && result.lost == nil && constant.Sign(foldExact(ir.OpRem, operands...)) != 0:
		result.lost = &division{pos, operands[0], operands[1]}
	case o.takes&floats == 0:
		// After a shift or a mask, the division was plainly meant for integers.
		result.lost = nil
	}
	return c.bounded(result, pos), true
}

// foldBools applies op to bool constants.
func foldBools(op ir.Op, args []*ir.Expr) (result, ok bool) {
	x, y := args[0].IsBool(true), args[len(args)-1].IsBool(true)
	if slices.ContainsFunc(args, func(e *ir.Expr) bool { return !e.IsBool(true) && !e.IsBool(false) }) {
		return false, false
	}
	switch op {
	case ir.OpNot:
		return !x, true
	case ir.OpLogicalAnd, ir.OpAnd:
		return x && y, true
	case ir.OpLogicalOr, ir.OpOr:
		return x || y, true
	case ir.OpNe, ir.OpXor:
		return x != y, true
	}
	return x == y, op == ir.OpEq
}
