package interp

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

type (
	unaryFunc  func(a uint64) uint64
	binaryFunc func(a, b uint64) uint64
)

// unaryOp returns op for an operand of type typ.
func unaryOp(op ir.Op, typ ir.Type) unaryFunc {
	if typ.IsFloat() {
		return floatUnary(op, typ)
	}
	width, mask := widthOf(typ)
	switch op {
	case ir.OpNot:
		return func(a uint64) uint64 { return a ^ 1 }
	case ir.OpNeg:
		return func(a uint64) uint64 { return -a & mask }
	case ir.OpComplement:
		return func(a uint64) uint64 { return ^a & mask }
	case ir.OpAbs:
		return func(a uint64) uint64 {
			if isNegative(typ, a) {
				return -a & mask
			}
			return a
		}
	case ir.OpSign:
		return func(a uint64) uint64 {
			if isNegative(typ, a) {
				return mask
			}
			return min(a, 1)
		}
	case ir.OpPopcount:
		return func(a uint64) uint64 { return uint64(bits.OnesCount64(a)) }
	case ir.OpClz:
		return func(a uint64) uint64 { return uint64(width - bits.Len64(a)) }
	case ir.OpCtz:
		return func(a uint64) uint64 { return uint64(min(bits.TrailingZeros64(a), width)) }
	}
	panic(unknownOp(op, typ))
}

// binaryOp returns op for a first operand of type typ. An integer divisor must not be 0,
// and the count of a shift or rotation must be extended to 64 bits.
func binaryOp(op ir.Op, typ ir.Type) binaryFunc {
	switch typ {
	case plan.F32, plan.F64:
		return floatBinary(op, typ)
	case plan.I32:
		return integerBinary[int32](op, typ)
	case plan.I64:
		return integerBinary[int64](op, typ)
	}
	return integerBinary[uint64](op, typ)
}

// integerBinary computes in T, which orders values as typ does.
func integerBinary[T int32 | int64 | uint64](op ir.Op, typ ir.Type) binaryFunc {
	width, mask := widthOf(typ)
	switch op {
	case ir.OpEq:
		return func(a, b uint64) uint64 { return truth(a == b) }
	case ir.OpNe:
		return func(a, b uint64) uint64 { return truth(a != b) }
	case ir.OpLt:
		return func(a, b uint64) uint64 { return truth(T(a) < T(b)) }
	case ir.OpLe:
		return func(a, b uint64) uint64 { return truth(T(a) <= T(b)) }
	case ir.OpAdd:
		return func(a, b uint64) uint64 { return (a + b) & mask }
	case ir.OpSub:
		return func(a, b uint64) uint64 { return (a - b) & mask }
	case ir.OpMul:
		return func(a, b uint64) uint64 { return a * b & mask }
	case ir.OpDiv:
		return func(a, b uint64) uint64 { return uint64(T(a)/T(b)) & mask }
	case ir.OpRem:
		return func(a, b uint64) uint64 { return uint64(T(a)%T(b)) & mask }
	case ir.OpMod:
		return func(a, b uint64) uint64 {
			rest := T(a) % T(b)
			if rest != 0 && (rest < 0) != (T(b) < 0) {
				rest += T(b)
			}
			return uint64(rest) & mask
		}
	case ir.OpAnd:
		return func(a, b uint64) uint64 { return a & b }
	case ir.OpOr:
		return func(a, b uint64) uint64 { return a | b }
	case ir.OpXor:
		return func(a, b uint64) uint64 { return a ^ b }
	case ir.OpShl:
		return func(a, b uint64) uint64 { return a << b & mask }
	case ir.OpShr:
		return func(a, b uint64) uint64 { return uint64(T(a)>>b) & mask }
	case ir.OpRotl:
		return func(a, b uint64) uint64 {
			by := b % uint64(width)
			return (a<<by | a>>(uint64(width)-by)) & mask
		}
	case ir.OpMin:
		return func(a, b uint64) uint64 { return uint64(min(T(a), T(b))) & mask }
	case ir.OpMax:
		return func(a, b uint64) uint64 { return uint64(max(T(a), T(b))) & mask }
	case ir.OpMulhi:
		return func(a, b uint64) uint64 { return highProduct(typ, a, b) & mask }
	}
	panic(unknownOp(op, typ))
}

// highProduct returns the upper half of the double-width product of a and b.
func highProduct(typ ir.Type, a, b uint64) uint64 {
	if typ.Size() == 4 {
		return uint64(tensor.Int(typ, a)*tensor.Int(typ, b)) >> 32
	}
	high, _ := bits.Mul64(a, b)
	if isNegative(typ, a) {
		high -= b
	}
	if isNegative(typ, b) {
		high -= a
	}
	return high
}

func widthOf(typ ir.Type) (width int, mask uint64) {
	width = 8 * typ.Size()
	return width, math.MaxUint64 >> (64 - width)
}

func isNegative(typ ir.Type, a uint64) bool { return typ.IsSigned() && tensor.Int(typ, a) < 0 }

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func unknownOp(op ir.Op, typ ir.Type) string {
	return fmt.Sprintf("interp: a checked spec cannot apply %v to %v", op, typ)
}
