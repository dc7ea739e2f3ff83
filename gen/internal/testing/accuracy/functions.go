package accuracy

import (
	"math"
	"math/big"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A function is a float function with its bound.
type function struct {
	op    ir.Op
	arity int
	want  func(x, y, z float64) float64
	// ulps is the greatest error in units in the last place. In f32 it grows by growth times |x|.
	ulps, growth float64
}

func unary(op ir.Op, f func(float64) float64, ulps, growth float64) function {
	return function{op, 1, func(x, _, _ float64) float64 { return f(x) }, ulps, growth}
}

func binary(op ir.Op, f func(x, y float64) float64, ulps float64) function {
	return function{op, 2, func(x, y, _ float64) float64 { return f(x, y) }, ulps, 0}
}

// Where package math cancels or overflows early, the reference is an identity that does not.
var functions = []function{
	binary(ir.OpDiv, func(x, y float64) float64 { return x / y }, 2.5),
	{ir.OpFma, 3, math.FMA, 1, 0},
	unary(ir.OpSqrt, math.Sqrt, 2, 0),
	unary(ir.OpRsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }, 2, 0),
	unary(ir.OpExp, exp, 4, 2),
	unary(ir.OpExp2, math.Exp2, 4, 2),
	unary(ir.OpExpm1, math.Expm1, 4, 0),
	unary(ir.OpSigmoid, func(x float64) float64 { return 1 / (1 + exp(-x)) }, 6, 2),
	unary(ir.OpLog, math.Log, 3, 0),
	unary(ir.OpLog2, func(x float64) float64 { return math.Log(x) / math.Ln2 }, 4, 0),
	unary(ir.OpLog1p, math.Log1p, 4, 0),
	binary(ir.OpPow, pow, 16),
	unary(ir.OpSin, math.Sin, 4, 0),
	unary(ir.OpCos, math.Cos, 4, 0),
	unary(ir.OpTan, func(x float64) float64 { return math.Sin(x) / math.Cos(x) }, 6, 0),
	unary(ir.OpAsin, func(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }, 6, 0),
	unary(ir.OpAcos, func(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }, 6, 0),
	unary(ir.OpAtan, math.Atan, 4, 0),
	binary(ir.OpAtan2, func(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }, 6),
	unary(ir.OpSinh, func(x float64) float64 { return hyperbolic(x, math.Sinh) }, 6, 0),
	unary(ir.OpCosh, func(x float64) float64 { return hyperbolic(math.Abs(x), math.Cosh) }, 6, 0),
	unary(ir.OpTanh, math.Tanh, 8, 0),
	unary(ir.OpErf, math.Erf, 4, 0),
	unary(ir.OpErfc, math.Erfc, 8, 0),
	unary(ir.OpLog10, math.Log10, 3, 0),
	binary(ir.OpHypot, math.Hypot, 4),
}

func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

func hyperbolic(x float64, f func(float64) float64) float64 {
	if root := math.Exp(math.Abs(x) / 2); math.Abs(x) > 700 {
		return math.Copysign(root/2*root, x)
	}
	return f(x)
}

// pow has math.Pow's special cases, but not its error, which grows with y. It multiplies the squares and roots that the bits of y pick.
func pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if rough == 0 || math.IsInf(rough, 0) || math.IsNaN(rough) || math.Abs(x) == 1 || math.Abs(y) < 1e-9 {
		return rough
	}
	const precision = 128
	product := big.NewFloat(1).SetPrec(precision)
	whole, fraction := math.Modf(math.Abs(y))
	for factor, n := big.NewFloat(math.Abs(x)).SetPrec(precision), uint64(whole); n > 0; n /= 2 {
		if n%2 == 1 {
			product.Mul(product, factor)
		}
		factor.Mul(factor, factor)
	}
	// Past twelve roots the exponent is too small for math.Pow to magnify an error.
	root := big.NewFloat(math.Abs(x)).SetPrec(precision)
	for bit := 0.5; bit >= 0x1p-12 && fraction > 0; bit /= 2 {
		if root.Sqrt(root); fraction >= bit {
			product.Mul(product, root)
			fraction -= bit
		}
	}
	product.Mul(product, big.NewFloat(math.Pow(math.Abs(x), fraction)))
	if y < 0 {
		product.Quo(big.NewFloat(1), product)
	}
	size, _ := product.Float64()
	return math.Copysign(size, rough)
}

// Functions is the Builder of every float function that rounds.
func Functions(table *ir.Table, args []*ir.Expr) []*ir.Expr {
	exprs := make([]*ir.Expr, len(functions))
	for i, f := range functions {
		exprs[i] = table.Apply(f.op, args[:f.arity]...)
	}
	return exprs
}

// CheckFunctions holds the results of Functions, by function and point, to their bounds. It logs the worst errors.
func CheckFunctions(t testing.TB, operands []*tensor.Tensor, results [][]uint64) {
	t.Helper()
	typ := operands[0].Type
	for i, f := range functions {
		worst, failures := 0.0, 0
		for point, bits := range results[i] {
			var args [3]float64
			for j := range f.arity {
				args[j] = tensor.Float(typ, operands[j].At(point))
			}
			if f.op == ir.OpFma && math.IsInf(tensor.Float(typ, tensor.FromFloat(typ, args[0]*args[1])), 0) {
				continue // a device without a true fma overflows
			}
			got, want, bound := tensor.Float(typ, bits), f.want(args[0], args[1], args[2]), f.ulps
			if typ == plan.F32 && f.growth > 0 && math.Abs(args[0]) < 150 {
				bound += f.growth * math.Abs(args[0])
			}
			ulps := distance(typ, got, want, f.slack(typ, args[0], want))
			if worst = max(worst, ulps/bound); ulps > bound && failures < 3 {
				failures++
				t.Errorf("%s%v = %g, want %g: off by %.3g ULP, allowed %.3g", f.op, args[:f.arity], got, want, ulps, bound)
			}
		}
		t.Logf("%s %s: the worst error is %.2f of the bound", typ, f.op, worst)
	}
}

// slack is the absolute error that does not count: near a zero of sin or cos, that of reducing x to an angle.
func (f function) slack(t ir.Type, x, want float64) float64 {
	if periodic := f.op == ir.OpSin || f.op == ir.OpCos || f.op == ir.OpTan; !periodic || math.Abs(x) < 1 {
		return 0
	}
	angle := map[ir.Type]float64{plan.F32: 1e-12, plan.F64: 1e-16}[t]
	if f.op == ir.OpTan {
		return angle * (1 + want*want)
	}
	return angle
}

// distance returns how many units in the last place of t lie between got and want, past an absolute slack.
// NaNs, infinities and the signs of zeros must agree, and a subnormal may be flushed.
func distance(t ir.Type, got, want, slack float64) float64 {
	rounded := tensor.Float(t, tensor.FromFloat(t, want))
	switch {
	case math.IsNaN(got) && math.IsNaN(want), got == rounded && math.Signbit(got) == math.Signbit(want):
		return 0
	case math.IsNaN(got) || math.IsNaN(want) || math.IsInf(got, 0) || math.IsInf(rounded, 0) || got == 0 && want == 0:
		return math.Inf(1)
	case max(math.Abs(got), math.Abs(want)) < leastNormal(t):
		return 0
	}
	_, exponent := math.Frexp(max(math.Abs(want), leastNormal(t)))
	return max(math.Abs(got-want)-slack, 0) / math.Ldexp(1, exponent-map[ir.Type]int{plan.F32: 24, plan.F64: 53}[t])
}

func leastNormal(t ir.Type) float64 {
	if t == plan.F32 {
		return 0x1p-126
	}
	return 0x1p-1022
}
