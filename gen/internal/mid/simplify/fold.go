package simplify

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// foldConstants evaluates op on constant integers and bools. It returns nil for anything else.
func (b *Builder) foldConstants(op ir.Op, args []*ir.Expr) *ir.Expr {
	x, y := args[0], args[len(args)-1]
	if len(args) > 2 || x.Op != ir.OpConst || y.Op != ir.OpConst {
		return nil
	}
	if folded := b.FoldBits(op, args...); folded != nil {
		return folded
	}
	switch x.Type {
	case plan.I32:
		return foldIntegers(b, op, x.Type, int32(x.Bits), y)
	case plan.U32:
		return foldIntegers(b, op, x.Type, uint32(x.Bits), y)
	case plan.I64:
		return foldIntegers(b, op, x.Type, int64(x.Bits), y)
	case plan.U64:
		return foldIntegers(b, op, x.Type, x.Bits, y)
	case plan.Bool:
		if op == ir.OpNot {
			return b.Bool(x.Bits == 0)
		}
		return foldIntegers(b, op, x.Type, x.Bits, y)
	}
	return nil
}

func foldIntegers[T int32 | uint32 | int64 | uint64](b *Builder, op ir.Op, t ir.Type, x T, second *ir.Expr) *ir.Expr {
	y := T(second.Bits)
	switch op {
	case ir.OpEq:
		return b.Bool(x == y)
	case ir.OpNe:
		return b.Bool(x != y)
	case ir.OpLt:
		return b.Bool(x < y)
	case ir.OpLe:
		return b.Bool(x <= y)
	case ir.OpAdd:
		x += y
	case ir.OpSub:
		x -= y
	case ir.OpMul:
		x *= y
	case ir.OpAnd:
		x &= y
	case ir.OpOr:
		x |= y
	case ir.OpXor:
		x ^= y
	case ir.OpShl:
		x <<= second.Bits
	case ir.OpShr:
		x >>= second.Bits
	case ir.OpNeg:
		x = -x
	case ir.OpComplement:
		x = ^x
	case ir.OpAbs:
		if x < 0 {
			x = -x
		}
	case ir.OpMin:
		x = min(x, y)
	case ir.OpMax:
		x = max(x, y)
	case ir.OpDiv, ir.OpQuo, ir.OpRem, ir.OpRest:
		if y == 0 {
			x = 0
		} else if op == ir.OpDiv || op == ir.OpQuo {
			x /= y
		} else {
			x %= y
		}
	default:
		return nil
	}
	return b.Const(t, uint64(x))
}

// Convert returns x converted to any type, and read back.
func (b *Builder) Convert(to ir.Type, x *ir.Expr) *ir.Expr {
	if to == x.Type || x.Op == ir.OpConvert && x.Stored == to || x.Op == ir.OpLoad && x.Buffer.Type == to {
		return x
	}
	if x.Op == ir.OpConst && x.Bits == 0 {
		return b.Zero(to.Value())
	}
	v, ok := x.Int()
	if x.IsBool(true) {
		v, ok = 1, true
	}
	switch {
	case ok && to.IsInteger() && to.Size() >= 4:
		return b.Const(to, uint64(v))
	case ok && (to == plan.F32 || to == plan.F64) && x.Type.Size() <= 4:
		return b.Float(to, float64(v))
	}
	return b.Table.Convert(to, x)
}

// Load returns an element of buffer, or 0 outside it. Subscripts are i32.
func (b *Builder) Load(buffer *ir.Buffer, subs ...*ir.Expr) *ir.Expr {
	if buffer.Role == plan.Table && b.InsideAll(subs, buffer.Shape).IsBool(true) {
		if at, ok := b.Flatten(subs, buffer.Shape).Int(); ok {
			return b.Const(buffer.Type, buffer.Data[at])
		}
	}
	return b.Table.Load(buffer, subs...)
}

// InsideAll returns whether subs name an element of shape.
func (b *Builder) InsideAll(subs, shape []*ir.Expr) *ir.Expr {
	inside := b.Bool(true)
	for axis, sub := range subs {
		inside = b.And(inside, b.Inside(sub, shape[axis]))
	}
	return inside
}
