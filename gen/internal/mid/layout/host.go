package layout

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

var hostOps = map[ir.Op]plan.Op{
	ir.OpAdd: plan.OpAdd, ir.OpSub: plan.OpSub, ir.OpMul: plan.OpMul, ir.OpDiv: plan.OpDiv, ir.OpQuo: plan.OpDiv,
	ir.OpRem: plan.OpRem, ir.OpRest: plan.OpRem, ir.OpMin: plan.OpMin, ir.OpMax: plan.OpMax, ir.OpLt: plan.OpLess, ir.OpEq: plan.OpEqual,
	ir.OpSelect: plan.OpSelect, ir.OpShl: plan.OpShl, ir.OpShr: plan.OpShr, ir.OpXor: plan.OpXor,
	ir.OpAnd: plan.OpAnd, ir.OpLogicalAnd: plan.OpAnd, ir.OpOr: plan.OpOr, ir.OpLogicalOr: plan.OpOr,
}

// HostExpr returns a host expression as the plan holds it, for a step inside the given loops.
// Sizes, which are i32, saturate. What params and pass numbers give in other types wraps, as in a kernel.
func HostExpr(s *flow.Spec, around []*Loop, e *ir.Expr) plan.Expr {
	return (&host{s, around, map[hostKey]plan.Expr{}}).expr(e, false)
}

// HostCount is HostExpr for the count of a loop, in which an i32 wraps too if the count follows a pass number or a condition.
func HostCount(s *flow.Spec, around []*Loop, count *ir.Expr) plan.Expr {
	return (&host{s, around, map[hostKey]plan.Expr{}}).expr(count, count.Has&ir.HasPass != 0 || count.Op == ir.OpSelect)
}

// A host translates one expression.
type host struct {
	*flow.Spec
	around []*Loop
	done   map[hostKey]plan.Expr
}

type hostKey struct {
	e     *ir.Expr
	wraps bool
}

// expr translates e. If wraps is set it is a spec's own arithmetic, and no size.
func (h *host) expr(e *ir.Expr, wraps bool) plan.Expr {
	switch e.Op {
	case ir.OpConst:
		if v, ok := e.Int(); ok {
			return plan.Const(v)
		}
		return plan.Const(int64(e.Bits))
	case ir.OpFault:
		return plan.Const(0) // the kernel reports it
	case ir.OpDim:
		if value := h.Derived[e.Dim]; value != nil {
			return h.expr(value, false)
		}
		return plan.Leaf(plan.OpDim, slices.Index(h.Source.Dims, e.Dim))
	case ir.OpParam:
		return plan.Leaf(plan.OpParam, slices.Index(h.Source.Params, e.Param))
	case ir.OpPass:
		return plan.Leaf(plan.OpPass, slices.IndexFunc(h.around, func(l *Loop) bool { return l.Pass == e.Pass }))
	}
	if len(e.Args) == 0 {
		return plan.Leaf(plan.Op(e.Bits), 0)
	}
	key := hostKey{e, wraps}
	image, ok := h.done[key]
	if !ok {
		wraps = wraps || !e.OfDims() && !(isSize(e) && isSize(e.Args[0]))
		args := make([]plan.Expr, len(e.Args))
		for i, arg := range e.Args {
			args[i] = h.expr(arg, wraps)
		}
		image = hostOp(e, args, wraps && mayWrap(e))
		h.done[key] = image
	}
	return image
}

// isSize reports whether e has a type in which the optimiser computes sizes and tests them.
func isSize(e *ir.Expr) bool { return e.Type == plan.I32 || e.Type == plan.Bool }

// mayWrap reports whether arithmetic on int64 could get the operation at the root of e wrong.
func mayWrap(e *ir.Expr) bool {
	switch e.Op {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpShl, ir.OpNeg, ir.OpAbs, ir.OpComplement, ir.OpMod, ir.OpDiv:
		return true
	case ir.OpConvert:
		return e.Type != plan.Bool && e.Args[0].Type != plan.Bool
	}
	return e.Args[0].Type == plan.U64
}

// hostOp returns the operation at the root of e, applied to args.
func hostOp(e *ir.Expr, args []plan.Expr, wraps bool) plan.Expr {
	typed := func(t ir.Type, x plan.Expr) plan.Expr {
		if !wraps {
			return x
		}
		return plan.Apply(plan.OpWrapping, x, plan.Const(int64(t)))
	}
	t, zero := e.Args[0].Type, plan.Const(0)
	apply := func(op plan.Op, args ...plan.Expr) plan.Expr { return typed(t, plan.Apply(op, args...)) }
	not := func(x plan.Expr) plan.Expr { return plan.Apply(plan.OpEqual, x, zero) }
	if op, ok := hostOps[e.Op]; ok {
		return apply(op, args...)
	}
	if function, ok := e.Op.OnBits(t, args...); ok {
		return function
	}
	switch e.Op {
	case ir.OpHost:
		return plan.Apply(plan.Op(e.Bits), args...)
	case ir.OpClamp, ir.OpWrap, ir.OpMirror:
		return hostEdge(e.Op, args[0], args[1])
	case ir.OpNot:
		return not(args[0])
	case ir.OpNe:
		return not(plan.Apply(plan.OpEqual, args...))
	case ir.OpLe:
		return not(apply(plan.OpLess, args[1], args[0]))
	case ir.OpNeg:
		return apply(plan.OpSub, zero, args[0])
	case ir.OpComplement:
		return apply(plan.OpSub, plan.Const(-1), args[0])
	case ir.OpAbs:
		if t.IsUnsigned() {
			return args[0]
		}
		return plan.Apply(plan.OpMax, args[0], apply(plan.OpSub, zero, args[0]))
	case ir.OpSign:
		if t.IsUnsigned() {
			return not(not(args[0]))
		}
		return plan.Apply(plan.OpMax, plan.Apply(plan.OpMin, args[0], plan.Const(1)), plan.Const(-1))
	case ir.OpMod:
		rest := apply(plan.OpRem, args...)
		if t.IsUnsigned() {
			return rest
		}
		if t == plan.I32 {
			return plan.Apply(plan.OpRem, plan.Apply(plan.OpAdd, rest, args[1]), args[1])
		}
		// The sum is taken only where the signs differ, since elsewhere it may saturate.
		differ := plan.Apply(plan.OpAnd, not(not(rest)), plan.Apply(plan.OpLess, plan.Apply(plan.OpXor, rest, args[1]), zero))
		return plan.Apply(plan.OpSelect, differ, plan.Apply(plan.OpAdd, rest, args[1]), rest)
	case ir.OpConvert:
		if e.Type == plan.Bool {
			return not(not(args[0]))
		}
		if len(args[0].Args) > 0 && wraps {
			// The conversion must not pass for the type of the operation under it.
			return typed(e.Type, plan.Apply(plan.OpOr, args[0], zero))
		}
		return typed(e.Type, args[0])
	}
	panic("layout: " + e.String() + " is not a host expression")
}

// HostExprs applies HostExpr to each of exprs.
func HostExprs(s *flow.Spec, around []*Loop, exprs []*ir.Expr) []plan.Expr {
	var images []plan.Expr
	for _, e := range exprs {
		images = append(images, HostExpr(s, around, e))
	}
	return images
}

// Chain joins operands by OpAdd or OpMul, with the constants among them as one. Plan expressions saturate, so it cannot wrap.
func Chain(op plan.Op, operands ...plan.Expr) plan.Expr {
	identity := plan.Const(0)
	if op == plan.OpMul {
		identity = plan.Const(1)
	}
	constant, rest := identity, []plan.Expr(nil)
	for _, e := range operands {
		if e.Op == plan.OpConst {
			constant = Fold(plan.Apply(op, constant, e))
		} else {
			rest = append(rest, e)
		}
	}
	if constant.Value != identity.Value || rest == nil {
		rest = append(rest, constant)
	}
	joined := rest[0]
	for _, e := range rest[1:] {
		joined = plan.Apply(op, joined, e)
	}
	return joined
}

// Fold evaluates e if it is made of constants.
func Fold(e plan.Expr) plan.Expr {
	if isConstant(e) {
		return plan.Const(e.Eval(nil))
	}
	return e
}

func isConstant(e plan.Expr) bool {
	return e.Op == plan.OpConst || len(e.Args) > 0 && !slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return !isConstant(arg) })
}
