package interp

import (
	"math"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/loops"
	"github.com/kiln/kiln/runtime/plan"
)

// Floats are computed in float64 and then rounded to their type. For + - * / and sqrt on f32 that equals
// rounding once. Each operation is a call of its own, so Go cannot contract two into an fma.

var floatFuncs = map[ir.Op]func(float64) float64{
	ir.OpNeg:     func(x float64) float64 { return -x },
	ir.OpAbs:     math.Abs,
	ir.OpSign:    sign,
	ir.OpFloor:   math.Floor,
	ir.OpCeil:    math.Ceil,
	ir.OpTrunc:   math.Trunc,
	ir.OpRound:   math.RoundToEven,
	ir.OpSqrt:    math.Sqrt,
	ir.OpRsqrt:   func(x float64) float64 { return 1 / math.Sqrt(x) },
	ir.OpExp:     math.Exp,
	ir.OpExp2:    math.Exp2,
	ir.OpExpm1:   math.Expm1,
	ir.OpLog:     math.Log,
	ir.OpLog2:    math.Log2,
	ir.OpLog10:   loops.Log10,
	ir.OpLog1p:   math.Log1p,
	ir.OpSin:     math.Sin,
	ir.OpCos:     math.Cos,
	ir.OpTan:     math.Tan,
	ir.OpAsin:    math.Asin,
	ir.OpAcos:    math.Acos,
	ir.OpAtan:    math.Atan,
	ir.OpSinh:    math.Sinh,
	ir.OpCosh:    math.Cosh,
	ir.OpTanh:    math.Tanh,
	ir.OpErf:     math.Erf,
	ir.OpErfc:    math.Erfc,
	ir.OpSigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
}

var floatOperators = map[ir.Op]func(x, y float64) float64{
	ir.OpAdd:   func(x, y float64) float64 { return x + y },
	ir.OpSub:   func(x, y float64) float64 { return x - y },
	ir.OpMul:   func(x, y float64) float64 { return x * y },
	ir.OpDiv:   func(x, y float64) float64 { return x / y },
	ir.OpMin:   func(x, y float64) float64 { return min(x, y) },
	ir.OpMax:   func(x, y float64) float64 { return max(x, y) },
	ir.OpRem:   math.Mod,
	ir.OpMod:   flooredMod,
	ir.OpPow:   math.Pow,
	ir.OpHypot: math.Hypot,
	ir.OpAtan2: math.Atan2,
}

var floatComparisons = map[ir.Op]func(x, y float64) bool{
	ir.OpEq: func(x, y float64) bool { return x == y },
	ir.OpNe: func(x, y float64) bool { return x != y },
	ir.OpLt: func(x, y float64) bool { return x < y },
	ir.OpLe: func(x, y float64) bool { return x <= y },
}

func floatUnary(op ir.Op, typ ir.Type) unaryFunc {
	switch op {
	case ir.OpIsNaN:
		return func(a uint64) uint64 { return truth(math.IsNaN(tensor.Float(typ, a))) }
	case ir.OpIsInf:
		return func(a uint64) uint64 { return truth(math.IsInf(tensor.Float(typ, a), 0)) }
	}
	if f := floatFuncs[op]; f != nil {
		return func(a uint64) uint64 { return round(typ, f(tensor.Float(typ, a))) }
	}
	panic(unknownOp(op, typ))
}

func floatBinary(op ir.Op, typ ir.Type) binaryFunc {
	if f := floatOperators[op]; f != nil {
		return func(a, b uint64) uint64 { return round(typ, f(tensor.Float(typ, a), tensor.Float(typ, b))) }
	}
	if f := floatComparisons[op]; f != nil {
		return func(a, b uint64) uint64 { return truth(f(tensor.Float(typ, a), tensor.Float(typ, b))) }
	}
	panic(unknownOp(op, typ))
}

// round is tensor.FromFloat for value types alone, which makes it small enough to inline.
func round(typ ir.Type, x float64) uint64 {
	if typ == plan.F64 {
		return math.Float64bits(x)
	}
	return uint64(math.Float32bits(float32(x)))
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func flooredMod(x, y float64) float64 {
	rest := math.Mod(x, y)
	switch {
	case rest == 0:
		return math.Copysign(0, y)
	case (rest < 0) != (y < 0):
		return rest + y
	}
	return rest
}

// fma returns a*b + c, rounded once.
func fma(typ ir.Type, a, b, c uint64) uint64 {
	x, y, z := tensor.Float(typ, a), tensor.Float(typ, b), tensor.Float(typ, c)
	if typ == plan.F64 {
		return round(typ, math.FMA(x, y, z))
	}
	// The product is exact in float64.
	t := total{sum: float64(x * y)}
	t.add(z)
	return round(typ, t.odd())
}

// A total is a compensated sum, which errs less than any order of plain additions.
type total struct{ sum, lost float64 }

func (t *total) add(x float64) {
	sum := t.sum + x
	kept := sum - t.sum
	t.lost += (t.sum - (sum - kept)) + (x - kept)
	t.sum = sum
}

func (t *total) value() float64 {
	// An infinite term leaves NaN in lost.
	if t.lost == 0 || math.IsNaN(t.lost) {
		return t.sum
	}
	return t.sum + t.lost
}

// odd returns a sum of two terms, or its odd neighbour if it is inexact, so that it cannot pass for a tie in a narrower type.
func (t *total) odd() float64 {
	if t.lost != 0 && !math.IsNaN(t.lost) && math.Float64bits(t.sum)&1 == 0 {
		return math.Nextafter(t.sum, math.Copysign(math.Inf(1), t.lost))
	}
	return t.sum
}

// conversion returns the function that converts a value of type from to the stored type to, and reads it back.
func conversion(from, to ir.Type) unaryFunc {
	switch {
	case from.IsFloat() && to == plan.Bool:
		return func(a uint64) uint64 { return truth(tensor.Float(from, a) != 0) }
	case from.IsFloat() && to.IsFloat():
		return func(a uint64) uint64 { return tensor.FromFloat(to, tensor.Float(from, a)) }
	case from.IsFloat():
		return func(a uint64) uint64 { return saturate(to, tensor.Float(from, a)) }
	case to == plan.Bool:
		return func(a uint64) uint64 { return truth(a != 0) }
	case !to.IsFloat():
		return func(a uint64) uint64 { return tensor.FromInt(to, tensor.Int(from, a)) }
	case from == plan.U64:
		return func(a uint64) uint64 { return integerToFloat(to, a) }
	}
	return func(a uint64) uint64 { return integerToFloat(to, tensor.Int(from, a)) }
}

func integerToFloat[T int64 | uint64](to ir.Type, v T) uint64 {
	switch to {
	case plan.F32:
		return uint64(math.Float32bits(float32(v)))
	case plan.F64:
		return math.Float64bits(float64(v))
	}
	// Both parts are exact. Rounding their sum to nearest could land on a tie between two 16-bit floats.
	t := total{sum: float64(v &^ math.MaxUint32)}
	t.add(float64(v & math.MaxUint32))
	return tensor.FromFloat(to, t.odd())
}

// saturate returns the value of the integer type to that is nearest to x after truncation, and 0 for NaN.
func saturate(to ir.Type, x float64) uint64 {
	lowest, highest := extremes(to)
	switch {
	case math.IsNaN(x):
		return 0
	case x >= float64(highest):
		return highest
	case x <= float64(tensor.Int(to, lowest)):
		return lowest
	case to == plan.U64:
		return uint64(x)
	}
	return tensor.FromInt(to, int64(x))
}

// extremes returns the least and greatest values of typ.
func extremes(typ ir.Type) (lowest, highest uint64) {
	_, mask := widthOf(typ)
	switch {
	case typ == plan.Bool:
		return 0, 1
	case typ.IsFloat():
		return round(typ, math.Inf(-1)), round(typ, math.Inf(1))
	case typ.IsSigned():
		return tensor.Widen(typ, mask>>1+1), mask >> 1
	}
	return 0, mask
}
