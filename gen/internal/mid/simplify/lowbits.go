package simplify

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// lowMask covers the bits in which the points of a run of four differ.
const lowMask = 3

// simplifyLowBits folds what x op y does with the last two bits of x, if they are known and y is a constant.
// Neighbouring points then share the work that depends only on the other bits:
//
//	u32(4*q + 3) >> 2    becomes    u32(4*q) >> 2,    and    u32(4*q + 3) & 2    becomes    2
func (b *Builder) simplifyLowBits(op ir.Op, x, y *ir.Expr) *ir.Expr {
	index, k := x, int64(y.Bits)
	if x.Op == ir.OpConvert && x.Stored == plan.U32 {
		index = x.Args[0]
	}
	if y.Op != ir.OpConst || index.Type != plan.I32 || len(index.Free) == 0 || !b.isIndex(index) {
		return nil
	}
	_, offset := b.Poly(index).SplitConst()
	low := offset & lowMask
	if !b.MultipleOf(b.Plus(index, -int(low)), lowMask+1) {
		return nil
	}
	// withLow returns x with other last bits, or nil if it has those.
	withLow := func(bits int64) *ir.Expr {
		if bits == low {
			return nil
		}
		return b.Convert(x.Type, b.Plus(index, int(bits-low)))
	}
	var kept *ir.Expr
	switch unsigned := x.Type == plan.U32; {
	case op == ir.OpAnd && k <= lowMask:
		return b.Const(x.Type, uint64(low&k))
	case op == ir.OpRem && unsigned && (k == 2 || k == 4):
		return b.Const(x.Type, uint64(low%k))
	case op == ir.OpAnd:
		kept = withLow(low & k)
	case op == ir.OpOr:
		kept = withLow(low &^ k)
	case op == ir.OpShr && (k == 1 || k == 2):
		kept = withLow(low >> k << k)
	case op == ir.OpDiv && unsigned && (k == 2 || k == 4):
		kept = withLow(low / k * k)
	}
	if kept == nil {
		return nil
	}
	return b.Table.Apply(op, kept, y)
}
