package plan

import "math/bits"

// wrap returns the value of the integer type t that has the low bits of v. A u64 past 2^63 is negative.
func (t Type) wrap(v int64) int64 {
	spare := 64 - 8*t.Size()
	if t.IsSigned() {
		return v << spare >> spare
	}
	return int64(uint64(v) << spare >> spare)
}

// evalAs returns the low bits of e's value, for operands of type t.
func (e *Expr) evalAs(t Type, env *Env) int64 {
	if e.Op < OpAdd || e.Op > OpShr || e.Op == OpSelect {
		return e.Eval(env)
	}
	a, b := e.Args[0].Eval(env), e.Args[1].Eval(env)
	switch x, y := uint64(a), uint64(b); {
	case e.Op == OpAdd:
		return a + b
	case e.Op == OpSub:
		return a - b
	case e.Op == OpMul:
		return a * b
	case e.Op == OpShl:
		return a << y
	case t != U64:
	case e.Op == OpShr:
		return int64(x >> y)
	case e.Op == OpDiv && y != 0:
		return int64(x / y)
	case e.Op == OpRem && y != 0:
		return int64(x % y)
	case e.Op == OpMin:
		return int64(min(x, y))
	case e.Op == OpMax:
		return int64(max(x, y))
	case e.Op == OpLess:
		_, borrow := bits.Sub64(x, y, 0)
		return int64(borrow)
	}
	return binary(e.Op, a, b)
}

// onBits applies a function whose result depends on the width of t.
func onBits(op Op, t Type, a, b int64) int64 {
	width := 8 * t.Size()
	x := uint64(a) << (64 - width) >> (64 - width)
	switch op {
	case OpPopcount:
		return int64(bits.OnesCount64(x))
	case OpClz:
		return int64(width - bits.Len64(x))
	case OpCtz:
		return int64(min(bits.TrailingZeros64(x), width))
	case OpRotl:
		n := int(b) & (width - 1)
		return t.wrap(int64(x<<n | x>>(width-n)))
	}
	if width == 32 {
		return t.wrap(t.wrap(a) * t.wrap(b) >> 32)
	}
	hi, _ := bits.Mul64(x, uint64(b))
	if t.IsSigned() {
		return int64(hi) - a>>63&b - b>>63&a
	}
	return int64(hi)
}
