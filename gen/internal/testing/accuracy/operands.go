// Package accuracy holds the cases and the bounds of docs/accuracy.md, for the tests of every back end.
//
// A test evaluates the expressions of a Builder at each point of Operands, and hands the results to the matching check.
package accuracy

import (
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A Builder makes the expressions under test from the operands.
type Builder func(table *ir.Table, args []*ir.Expr) []*ir.Expr

// Specials returns the values of a type at which operations have corner cases.
func Specials(t ir.Type) []uint64 {
	var values []uint64
	switch {
	case t == plan.Bool:
		return []uint64{0, 1}
	case t.IsFloat():
		for _, x := range []float64{
			0, 1, 2, 3, 7, 9, 10, 0.5, 1.5, 2.5, 0.1, 1e-10, 1e-30, 1e30, 88.5, 89.2, 127.5, 128, 255.5, 256, 300, 709.5, 32768, 65504, 65520,
			1e5, 1<<24 - 1, 1 << 31, 1 << 32, 1 << 63, 1 << 64, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 1 - 0x1p-24,
			math.Pi, math.Pi / 2, math.MaxFloat32, math.Inf(1), math.NaN(),
		} {
			values = append(values, tensor.FromFloat(t, x), tensor.FromFloat(t, -x))
		}
	default:
		for _, n := range []int64{
			0, 1, 2, 3, 7, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, 32768, 65536, 1<<30 + 1<<22 + 1,
			math.MaxInt32, 1 << 31, math.MaxUint32, 1 << 32, 1<<32 + 1, 1<<62 + 1<<54 + 1, math.MaxInt64, math.MinInt64,
		} {
			values = append(values, tensor.FromInt(t, n), tensor.FromInt(t, -n))
		}
	}
	return values
}

// Operands returns three operands of a type: every pair of specials, then random values of many sizes.
// No float is subnormal, since devices may flush those.
func Operands(t ir.Type) []*tensor.Tensor {
	const randoms = 12000
	specials := Specials(t)
	pairs := len(specials) * len(specials)
	random := rand.New(rand.NewPCG(1, uint64(t)))
	operands := make([]*tensor.Tensor, 3)
	for i := range operands {
		operands[i] = tensor.New(t, pairs+randoms)
		for point := range pairs {
			which := [...]int{point / len(specials), point % len(specials), random.IntN(len(specials))}[i]
			operands[i].Set(point, specials[which])
		}
		for point := range randoms {
			operands[i].Set(pairs+point, draw(random, t))
		}
	}
	return operands
}

func draw(random *rand.Rand, t ir.Type) uint64 {
	switch {
	case t == plan.Bool:
		return random.Uint64() & 1
	case t.IsInteger():
		return tensor.FromInt(t, int64(random.Uint64())>>random.IntN(64))
	}
	x := 2*random.Float64() - 1
	switch widest := map[ir.Type]int{plan.F32: 90, plan.F64: 900}[t]; random.IntN(8) {
	case 0:
		x = math.Ldexp(x, random.IntN(2*widest)-widest)
	case 1:
		x = 1 + math.Ldexp(x, -random.IntN(24))
	case 2:
		x *= 1e5
	case 3:
		x *= float64(widest)
	case 4, 5:
		x *= 8
	}
	return tensor.FromFloat(t, x)
}
