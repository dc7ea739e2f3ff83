package check

import (
	"go/constant"
	"go/token"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// reinterpret checks a function that gives the bits of x another type.
func (c *checker) reinterpret(name string, pos token.Pos, x value) value {
	e := c.as(x, patternType(x, name == "bits"))
	switch name {
	case "f16frombits":
		return typed(c.exprs.Bitcast(plan.F32, c.widenF16(c.low32(e))))
	case "bf16frombits":
		return typed(c.exprs.Bitcast(plan.F32, c.exprs.Apply(ir.OpShl, c.low32(e), c.exprs.Int(16))))
	}
	if x.packed.IsInteger() {
		return c.errorf(pos, "frombits takes 32 or 64 bits, and this %s has %d; for a 16-bit float write f16frombits(...) or bf16frombits(...)", x.packed, 8*x.packed.Size())
	}
	to := map[plan.Type]plan.Type{plan.F32: plan.U32, plan.F64: plan.U64, plan.I32: plan.F32, plan.U32: plan.F32, plan.I64: plan.F64, plan.U64: plan.F64}[e.Type]
	return typed(c.exprs.Bitcast(to, e))
}

// patternType returns the type whose bits x stands for.
func patternType(x value, float bool) plan.Type {
	switch {
	case x.expr != nil:
		return x.expr.Type
	case float:
		return plan.F32
	case x.number != nil && constant.Sign(x.number.exact) < 0:
		return plan.I32
	}
	return plan.U32
}

func (c *checker) low32(e *ir.Expr) *ir.Expr {
	if e.Type == plan.U32 {
		return e
	}
	return c.exprs.Convert(plan.U32, e)
}

// widenF16 returns the bits of the f32 that equals the f16 in the low half of a u32. Its only float
// arithmetic is exact and on normal numbers, so no device can flush a subnormal or change a NaN.
func (c *checker) widenF16(half *ir.Expr) *ir.Expr {
	const (
		sign, leastNormal, infinity = 0x8000, 0x0400, 0x7c00
		// What turns an f16's exponent into an f32's: the difference of their biases, or of their greatest values.
		finiteBias, specialBias = (127 - 15) << 23, (255 - 31) << 23
	)
	t := c.exprs
	u32 := func(v uint64) *ir.Expr { return t.Const(plan.U32, v) }
	magnitude := t.Apply(ir.OpAnd, half, u32(sign-1))
	below := func(limit uint64, then, otherwise *ir.Expr) *ir.Expr {
		return t.Apply(ir.OpSelect, t.Apply(ir.OpLt, magnitude, u32(limit)), then, otherwise)
	}
	subnormal := t.Bitcast(plan.U32, t.Apply(ir.OpMul, t.Convert(plan.F32, magnitude), t.Float(plan.F32, 0x1p-24)))
	normal := t.Apply(ir.OpAdd, t.Apply(ir.OpShl, magnitude, t.Int(13)), below(infinity, u32(finiteBias), u32(specialBias)))
	return t.Apply(ir.OpOr, below(leastNormal, subnormal, normal), t.Apply(ir.OpShl, t.Apply(ir.OpAnd, half, u32(sign)), t.Int(16)))
}
