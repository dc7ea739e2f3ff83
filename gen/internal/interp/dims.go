package interp

import (
	"math"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Dims has the values of dynamic dims.
type Dims map[*ir.Dim]int

// BindDims pairs the dims of spec with values, as in tensor.Inputs.
func BindDims(spec *ir.Spec, values []int) Dims {
	dims := Dims{}
	for i := range min(len(values), len(spec.Dims)) {
		dims[spec.Dims[i]] = values[i]
	}
	return dims
}

// Shape returns the extents of b. A negative one is empty, like the range that it came from.
func Shape(b *ir.Buffer, dims Dims) []int {
	shape := make([]int, len(b.Shape))
	for axis, extent := range b.Shape {
		shape[axis] = int(min(max(dims.Eval(extent), 0), math.MaxInt))
	}
	return shape
}

// Eval returns an integer or bool expression of dims. Where i32 would wrap, it grows and in the end saturates.
func (d Dims) Eval(e *ir.Expr) int64 { return d.eval(e, map[*ir.Expr]int64{}) }

func (d Dims) eval(e *ir.Expr, seen map[*ir.Expr]int64) int64 {
	v, ok := seen[e]
	if !ok {
		var args [3]int64
		for i, arg := range e.Args {
			args[i] = d.eval(arg, seen)
		}
		v = d.apply(e, args[0], args[1], args[2])
		seen[e] = v
	}
	return v
}

func (d Dims) apply(e *ir.Expr, a, b, c int64) int64 {
	// Far past any real extent, and small enough that a sum of two does not overflow.
	const huge = 1 << 61
	var estimate float64
	switch e.Op {
	case ir.OpConst:
		return tensor.Int(e.Type, e.Bits)
	case ir.OpDim:
		return int64(d[e.Dim])
	case ir.OpConvert:
		if e.Type == plan.Bool {
			return int64(truth(a != 0))
		}
		return a
	case ir.OpSelect:
		if a != 0 {
			return b
		}
		return c
	case ir.OpLogicalAnd:
		return a & b
	case ir.OpLogicalOr:
		return a | b
	case ir.OpPopcount, ir.OpClz, ir.OpCtz:
		return int64(unaryOp(e.Op, e.Type)(tensor.FromInt(e.Type, a)))
	case ir.OpRotl:
		return tensor.Int(e.Type, binaryOp(e.Op, e.Type)(tensor.FromInt(e.Type, a), uint64(b)))
	case ir.OpMulhi:
		return tensor.Int(e.Type, binaryOp(e.Op, e.Type)(tensor.FromInt(e.Type, a), tensor.FromInt(e.Type, b)))
	case ir.OpDiv, ir.OpRem, ir.OpMod:
		if b == 0 {
			return 0
		}
	case ir.OpAdd:
		estimate = float64(a) + float64(b)
	case ir.OpSub:
		estimate = float64(a) - float64(b)
	case ir.OpMul:
		estimate = float64(a) * float64(b)
	case ir.OpShl:
		estimate = math.Ldexp(float64(a), int(min(b, 64)))
	}
	if math.Abs(estimate) > huge {
		return int64(math.Copysign(huge, estimate))
	}
	if len(e.Args) == 1 {
		return int64(unaryOp(e.Op, plan.I64)(uint64(a)))
	}
	return int64(binaryOp(e.Op, plan.I64)(uint64(a), uint64(b)))
}
