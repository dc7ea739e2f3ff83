package ir

import "github.com/kiln/kiln/runtime/plan"

var bitFunctions = map[Op]plan.Op{
	OpPopcount: plan.OpPopcount, OpClz: plan.OpClz, OpCtz: plan.OpCtz, OpRotl: plan.OpRotl, OpMulhi: plan.OpMulhi,
}

// OnBits returns op applied on the host to args of type t, if op is an integer function whose result depends on t's width.
func (op Op) OnBits(t Type, args ...plan.Expr) (e plan.Expr, ok bool) {
	hostOp, ok := bitFunctions[op]
	if !ok {
		return e, false
	}
	return plan.Apply(hostOp, append(args[:len(args):len(args)], plan.Const(int64(t)))...), true
}

// FoldBits returns the value of such a function of integer constants, and nil for anything else.
func (t *Table) FoldBits(op Op, args ...*Expr) *Expr {
	if _, ok := bitFunctions[op]; !ok {
		return nil
	}
	values := make([]plan.Expr, len(args))
	for i, arg := range args {
		v, constant := arg.Int()
		if !constant {
			return nil
		}
		values[i] = plan.Const(v)
	}
	e, _ := op.OnBits(args[0].Type, values...)
	return t.Const(args[0].Type, uint64(e.Eval(nil)))
}
