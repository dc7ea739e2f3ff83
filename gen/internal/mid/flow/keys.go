package flow

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// keys maps the numbers of one type to unsigned integers that have the same order.
type keys struct {
	*Spec
	from, to ir.Type
	bits     int
	// least is the integer with the key 0. Twin is the key of -0, which that of 0 follows.
	least, twin *ir.Expr
}

func (s *Spec) keysFor(x *ir.Expr) keys {
	k := keys{Spec: s, from: x.Type, to: plan.U32, bits: 8 * x.Type.Size()}
	if k.bits == 64 {
		k.to = plan.U64
	}
	switch {
	case x.Type.IsFloat():
		k.twin = k.sign()
	case x.Type == plan.I32 && s.Exact(x):
		// A narrow range saves passes. It takes in 0, which a load outside its buffer gives.
		least := min(s.Least(x), 0)
		k.least, k.bits = s.Int(int64(least)), 1
		for max(s.Greatest(x), 0)-least >= 1<<k.bits {
			k.bits++
		}
	default:
		k.least = s.Identity(ir.OpMax, x.Type)
	}
	return k
}

func (k keys) sign() *ir.Expr { return k.Const(k.to, 1<<(8*k.to.Size()-1)) }

// encode uses no float arithmetic, which could flush a subnormal.
func (k keys) encode(x *ir.Expr) *ir.Expr {
	if k.least != nil {
		return k.Sub(k.Convert(k.to, x), k.Convert(k.to, k.least))
	}
	sign, bits := k.sign(), k.Bitcast(k.to, x)
	magnitude := k.Apply(ir.OpAnd, bits, k.Const(k.to, sign.Bits-1))
	key := k.Select(k.Apply(ir.OpLt, bits, sign), k.Add(magnitude, k.Const(k.to, sign.Bits+1)), k.Sub(sign, magnitude))
	isNaN := k.Apply(ir.OpLt, k.Const(k.to, k.Identity(ir.OpMin, k.from).Bits), magnitude)
	return k.Select(isNaN, k.Identity(ir.OpMin, k.to), key)
}

func (k keys) decode(key *ir.Expr) *ir.Expr {
	if k.least != nil {
		return k.Convert(k.from, k.Add(key, k.Convert(k.to, k.least)))
	}
	sign := k.sign()
	// Modulo the width, sign + (sign - key) is -key.
	return k.Bitcast(k.from, k.Select(k.Apply(ir.OpLt, sign, key), k.Sub(key, k.Const(k.to, sign.Bits+1)), k.Sub(k.Zero(k.to), key)))
}
