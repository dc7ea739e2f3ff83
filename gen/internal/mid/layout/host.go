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
func HostExpr(s *flow.Spec, around []*Loop, e *ir.Expr) plan.Expr {
	switch e.Op {
	case ir.OpConst:
		if v, ok := e.Int(); ok {
			return plan.Const(v)
		}
		return plan.Const(int64(e.Bits))
	case ir.OpDim:
		if value := s.Derived[e.Dim]; value != nil {
			return HostExpr(s, around, value)
		}
		return plan.Leaf(plan.OpDim, slices.Index(s.Source.Dims, e.Dim))
	case ir.OpParam:
		return plan.Leaf(plan.OpParam, slices.Index(s.Source.Params, e.Param))
	case ir.OpPass:
		return plan.Leaf(plan.OpPass, slices.IndexFunc(around, func(l *Loop) bool { return l.Pass == e.Pass }))
	}
	args := HostExprs(s, around, e.Args)
	if op, ok := hostOps[e.Op]; ok {
		return plan.Apply(op, args...)
	}
	if function, ok := e.Op.OnBits(e.Type, args...); ok {
		return function
	}
	zero := plan.Const(0)
	not := func(x plan.Expr) plan.Expr { return plan.Apply(plan.OpEqual, x, zero) }
	switch e.Op {
	case ir.OpHost:
		return plan.Apply(plan.Op(e.Bits), args...)
	case ir.OpNot:
		return not(args[0])
	case ir.OpNe:
		return not(plan.Apply(plan.OpEqual, args...))
	case ir.OpLe:
		return not(plan.Apply(plan.OpLess, args[1], args[0]))
	case ir.OpNeg:
		return plan.Apply(plan.OpSub, zero, args[0])
	case ir.OpComplement:
		return plan.Apply(plan.OpSub, plan.Const(-1), args[0])
	case ir.OpAbs:
		return plan.Apply(plan.OpMax, args[0], plan.Apply(plan.OpSub, zero, args[0]))
	case ir.OpSign:
		return plan.Apply(plan.OpMax, plan.Apply(plan.OpMin, args[0], plan.Const(1)), plan.Const(-1))
	case ir.OpMod:
		return plan.Apply(plan.OpRem, plan.Apply(plan.OpAdd, plan.Apply(plan.OpRem, args...), args[1]), args[1])
	case ir.OpConvert:
		if e.Type == plan.Bool {
			return not(not(args[0]))
		}
		return args[0]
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
