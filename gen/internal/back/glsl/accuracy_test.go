package glsl_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/accuracy"
	"github.com/kiln/kiln/runtime/plan"
)

func TestAccuracy(t *testing.T) {
	for _, typ := range []ir.Type{plan.F32, plan.F64} {
		t.Run(typ.String(), func(t *testing.T) {
			operands := accuracy.Operands(typ)
			results := evaluate(t, accuracy.Functions, operands...)
			accuracy.CheckFunctions(t, operands, results)
		})
	}
}

func TestExactOperations(t *testing.T) {
	for _, typ := range valueTypes {
		t.Run(typ.String(), func(t *testing.T) {
			operands := accuracy.Operands(typ)
			accuracy.CheckExact(t, accuracy.Exact, operands, evaluate(t, accuracy.Exact, operands...))
		})
	}
}

// Every 16-bit float, and each f32 at and beside the midpoint to the next.
func TestHalvesRoundToNearestEven(t *testing.T) {
	for _, typ := range []ir.Type{plan.F16, plan.BF16} {
		var values []uint64
		for h := range uint64(1<<16 - 1) {
			x, next := tensor.Float(plan.F32, tensor.Widen(typ, h)), tensor.Float(plan.F32, tensor.Widen(typ, h+1))
			middle := tensor.FromFloat(plan.F32, (x+next)/2)
			values = append(values, tensor.Widen(typ, h), middle, middle+1, max(middle, 1)-1)
		}
		build := func(table *ir.Table, args []*ir.Expr) []*ir.Expr { return []*ir.Expr{table.Convert(typ, args[0])} }
		got := evaluate(t, build, tensorOf(plan.F32, values))[0]
		for i, bits := range values {
			x := tensor.Float(plan.F32, bits)
			if want := tensor.FromFloat(typ, x); got[i] != want && !(math.IsNaN(x) && math.IsNaN(tensor.Float(plan.F32, got[i]))) {
				t.Fatalf("%s(%g) has the bits %#x, want %#x", typ, x, got[i], want)
			}
		}
	}
}

func TestConstantsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, typ := range valueTypes[1:] {
		values := accuracy.Specials(typ)
		values = append(values, 0x15AE43FD) // as an f32, its shortest decimal rounds differently through a double
		for range 100 {
			values = append(values, tensor.Narrow(typ, random.Uint64()>>(64-8*typ.Size())))
		}
		got := evaluate(t, func(table *ir.Table, _ []*ir.Expr) (exprs []*ir.Expr) {
			for _, bits := range values {
				exprs = append(exprs, table.Const(typ, bits))
			}
			return exprs
		}, tensor.New(plan.I32, 1))
		for i, want := range values {
			if got[i][0] != want && !(typ.IsFloat() && math.IsNaN(tensor.Float(typ, want)) && math.IsNaN(tensor.Float(typ, got[i][0]))) {
				t.Errorf("the %s with the bits %#x came back as %#x", typ, want, got[i][0])
			}
		}
	}
}

// GPUs divide and take roots approximately, which floor would show.
func TestExactQuotientsAndRoots(t *testing.T) {
	var as, bs []uint64
	for a := range 256 {
		for b := range 255 {
			as, bs = append(as, tensor.FromFloat(plan.F32, float64(a))), append(bs, tensor.FromFloat(plan.F32, float64(b+1)))
		}
	}
	build := func(table *ir.Table, args []*ir.Expr) []*ir.Expr {
		product := table.Apply(ir.OpMul, args[0], args[1])
		small := table.Apply(ir.OpMin, product, table.Float(plan.F32, 4096))
		return []*ir.Expr{table.Apply(ir.OpDiv, product, args[1]), table.Apply(ir.OpSqrt, table.Apply(ir.OpMul, small, small))}
	}
	operands := []*tensor.Tensor{tensorOf(plan.F32, as), tensorOf(plan.F32, bs)}
	accuracy.CheckExact(t, build, operands, evaluate(t, build, operands...))
}

func TestWholeQuotientsAreExactWhereF64DividesByAReciprocal(t *testing.T) {
	// Lavapipe takes the path of a GPU, with RADV's division and with an fma that rounds once.
	likeRADV := strings.NewReplacer(
		"q = a / b;\n    if (CAPS_LOOPS != 0) return q;", "q = a * (1.0 / b);",
		"top / bottom", "top * (1.0 / bottom)",
		"fma(-q,", "k_fma_f64(-q,",
		"fma(fma(-near,", "k_fma_f64(k_fma_f64(-near,",
	)
	var as, bs []uint64
	for quotient := range 64 {
		for b := 1; b < 256; b++ {
			as, bs = append(as, math.Float64bits(float64(quotient*b))), append(bs, math.Float64bits(float64(b)))
		}
	}
	specials := []float64{0, 1, math.Inf(1), math.Inf(-1), math.NaN()}
	for _, a := range specials {
		for _, b := range specials {
			as, bs = append(as, math.Float64bits(a)), append(bs, math.Float64bits(b))
		}
	}
	build := func(table *ir.Table, args []*ir.Expr) []*ir.Expr {
		// The fma brings its helper into the shader.
		return []*ir.Expr{table.Apply(ir.OpFma, args[0], args[1], args[1]), table.Apply(ir.OpDiv, args[0], args[1])}
	}
	operands := []*tensor.Tensor{tensorOf(plan.F64, as), tensorOf(plan.F64, bs)}
	accuracy.CheckExact(t, build, operands, evaluateEdited(t, likeRADV, build, operands...))
}

func TestLog10OfPowersOfTenIsWhole(t *testing.T) {
	build := func(table *ir.Table, args []*ir.Expr) []*ir.Expr { return []*ir.Expr{table.Apply(ir.OpLog10, args[0])} }
	for typ, most := range map[ir.Type]int{plan.F32: 37, plan.F64: 307} {
		var powers []uint64
		for n := -most; n <= most; n++ {
			powers = append(powers, tensor.FromFloat(typ, math.Pow10(n)))
		}
		operands := []*tensor.Tensor{tensorOf(typ, powers), tensorOf(typ, powers)}
		results := evaluate(t, build, operands...)
		accuracy.CheckExact(t, build, operands, results)
		for i, bits := range results[0] {
			if got := tensor.Float(typ, bits); got != float64(i-most) {
				t.Errorf("%s log10(1e%d) = %v", typ, i-most, got)
			}
		}
	}
}
