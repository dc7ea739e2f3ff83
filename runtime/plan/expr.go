package plan

import (
	"math"
	"math/bits"
)

// An Expr is an integer that the host derives from dims, params and the device. The zero Expr is 0.
type Expr struct {
	Op    Op
	Value int64
	Args  []Expr
}

// An Op is the operation at the root of an Expr.
type Op uint8

// The operations. Arithmetic saturates, division truncates and gives 0 for a divisor of 0, and comparisons give 0 or 1.
const (
	OpConst          Op = iota // Value
	OpDim                      // the dim with index Value
	OpParam                    // the integer or bool param with index Value
	OpPass                     // the pass number of the enclosing loop at depth Value; the outermost is 0
	OpSubgroupSize             // of the device; 0 if it lacks the feature Subgroups
	OpMaxInvocations           // the most that a one-dimensional workgroup can have
	OpAdd
	OpSub
	OpMul
	OpDiv
	OpRem
	OpMin
	OpMax
	OpLess
	OpEqual
	OpSelect // the second argument unless the first is 0, else the third
	OpShl
	OpShr
	OpAnd
	OpOr
	OpXor
	OpCeilPow2 // the least power of two that is at least the argument
	OpMagic    // m such that n/d == mulhi(2n, m) >> ceil(log2 d) for 0 <= n < 2^31, as the bits of an i32
	OpCeilLog2
	// The last argument of the rest is an integer Type of 32 or 64 bits. They work on that many bits, and give a value of that type.
	OpPopcount
	OpClz
	OpCtz
	OpRotl
	OpMulhi
	// OpWrapping is its first argument, with the operation at the root of that done in the type as a kernel does it.
	OpWrapping
	OpMaxShared // the bytes of shared memory that a workgroup of the device can have
	// The argument of these is a Type of factors, and they give that extent of its MatrixShape.
	OpMatrixRows
	OpMatrixCols
	OpMatrixDepth
	// OpSliceMask takes a buffer's number of slices, the units in each and the bytes of a unit, a power of two up to Alignment.
	// It gives the mask that turns the place of a Slice in its buffer into that in its binding, both in units.
	OpSliceMask
)

// Const returns the constant v.
func Const(v int64) Expr { return Expr{Value: v} }

// Leaf returns a dim, param, pass number or device limit.
func Leaf(op Op, index int) Expr { return Expr{Op: op, Value: int64(index)} }

// Apply returns op applied to args.
func Apply(op Op, args ...Expr) Expr { return Expr{Op: op, Args: args} }

// Env holds the values of an Expr's leaves.
type Env struct {
	Dims, Params, Passes                    []int64
	SubgroupSize, MaxInvocations, MaxShared int64
	Matrices                                MatrixShapes
	// MaxBinding is the bytes that one binding can have.
	MaxBinding int64
}

// Eval returns e's value. It does not allocate.
func (e *Expr) Eval(env *Env) int64 {
	switch e.Op {
	case OpConst:
		return e.Value
	case OpDim:
		return env.Dims[e.Value]
	case OpParam:
		return env.Params[e.Value]
	case OpPass:
		return env.Passes[e.Value]
	case OpSubgroupSize:
		return env.SubgroupSize
	case OpMaxInvocations:
		return env.MaxInvocations
	case OpMaxShared:
		return env.MaxShared
	case OpWrapping:
		t := Type(e.Args[1].Eval(env))
		return t.wrap(e.Args[0].evalAs(t, env))
	}
	a := e.Args[0].Eval(env)
	switch e.Op {
	case OpSelect:
		if a != 0 {
			return e.Args[1].Eval(env)
		}
		return e.Args[2].Eval(env)
	case OpMatrixRows:
		return env.Matrices[a].Rows
	case OpMatrixCols:
		return env.Matrices[a].Cols
	case OpMatrixDepth:
		return env.Matrices[a].Depth
	case OpSliceMask:
		return env.sliceMask(a, e.Args[1].Eval(env), e.Args[2].Eval(env))
	case OpCeilPow2:
		return 1 << ceilLog2(a)
	case OpCeilLog2:
		return ceilLog2(a)
	case OpMagic:
		d := min(max(a, 1), math.MaxInt32)
		return int64(int32((1<<(31+ceilLog2(d)) + d - 1) / d))
	case OpPopcount, OpClz, OpCtz:
		return onBits(e.Op, Type(e.Args[1].Eval(env)), a, 0)
	case OpRotl, OpMulhi:
		return onBits(e.Op, Type(e.Args[2].Eval(env)), a, e.Args[1].Eval(env))
	}
	return binary(e.Op, a, e.Args[1].Eval(env))
}

func ceilLog2(a int64) int64 { return int64(min(bits.Len64(uint64(max(a, 1)-1)), 62)) }

func binary(op Op, a, b int64) int64 {
	switch op {
	case OpAdd:
		return add(a, b)
	case OpSub:
		return add(a, -max(b, -math.MaxInt64))
	case OpMul:
		return mul(a, b)
	case OpDiv:
		if b != 0 {
			return a / b
		}
	case OpRem:
		if b != 0 {
			return a % b
		}
	case OpMin:
		return min(a, b)
	case OpMax:
		return max(a, b)
	case OpLess:
		if a < b {
			return 1
		}
	case OpEqual:
		if a == b {
			return 1
		}
	case OpShl:
		return mul(a, 1<<min(uint64(b), 62))
	case OpShr:
		return a >> uint64(b)
	case OpAnd:
		return a & b
	case OpOr:
		return a | b
	case OpXor:
		return a ^ b
	}
	return 0
}

func add(a, b int64) int64 {
	sum := a + b
	if (a < 0) == (b < 0) && (sum < 0) != (a < 0) {
		return saturated(a < 0)
	}
	return sum
}

func mul(a, b int64) int64 {
	hi, lo := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	if hi != 0 || lo > math.MaxInt64 {
		return saturated((a < 0) != (b < 0))
	}
	return a * b
}

func saturated(negative bool) int64 {
	if negative {
		return -math.MaxInt64
	}
	return math.MaxInt64
}
