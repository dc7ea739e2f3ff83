package gocode

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/runtime/plan"
)

// exprs prints the expressions of a plan. Dims, and expressions that are long or repeat, become
// local variables with their formulas above them, so that the literal itself stays short.
type exprs struct {
	nodes map[string]*exprNode
	// counted says that every expression has been seen once, so that uses are complete.
	counted     bool
	definitions []jen.Code
	locals      scope
}

// An exprNode stands for all equal expressions.
type exprNode struct {
	op    plan.Op
	value int64
	dim   string
	args  []*exprNode
	size  int
	uses  int
	local string
}

// The sizes, in nodes, from which an expression gets a name: if it repeats, or if it is a whole field.
const (
	leastShared = 4
	leastLong   = 5
)

func newExprs() exprs { return exprs{nodes: map[string]*exprNode{}, locals: scope{}} }

func (x *exprs) intern(e plan.Expr, p *plan.Plan) *exprNode {
	n := &exprNode{op: e.Op, value: e.Value, size: 1}
	if e.Op == plan.OpDim {
		n.dim = p.Dims[e.Value].Name
	}
	key := fmt.Appendf(nil, "%d %d %q", n.op, n.value, n.dim)
	for _, arg := range e.Args {
		arg := x.intern(arg, p)
		n.args, n.size, key = append(n.args, arg), n.size+arg.size, fmt.Appendf(key, " %p", arg)
	}
	if known := x.nodes[string(key)]; known != nil {
		return known
	}
	for _, arg := range n.args {
		arg.uses++
	}
	x.nodes[string(key)] = n
	return n
}

// code returns n as Go. A root is a whole field of the plan.
func (x *exprs) code(n *exprNode, root bool) jen.Code {
	if !x.counted {
		n.uses++
		return jen.Nil()
	}
	if n.local != "" {
		return jen.Id(n.local)
	}
	code := x.spell(n)
	switch {
	case n.dim != "":
		n.local = x.locals.fresh("dim" + check.GoName(keepWords(n.dim, "")))
	case n.uses > 1 && n.size >= leastShared || root && n.size >= leastLong:
		x.definitions = append(x.definitions, comment("%s", n.formula(false)))
		n.local = x.locals.fresh(fmt.Sprint("e", len(x.locals)))
	default:
		return code
	}
	x.definitions = append(x.definitions, jen.Id(n.local).Op(":=").Add(code))
	return jen.Id(n.local)
}

func (x *exprs) spell(n *exprNode) jen.Code {
	args := []jen.Code{enum(reflect.ValueOf(n.op))}
	for _, arg := range n.args {
		args = append(args, x.code(arg, false))
	}
	switch {
	case len(n.args) > 0:
		return jen.Qual(planPath, "Apply").Call(args...)
	case n.op == plan.OpConst:
		return jen.Qual(planPath, "Const").Call(integer(n.value))
	}
	return jen.Qual(planPath, "Leaf").Call(args[0], integer(n.value))
}

var infix = map[plan.Op]string{
	plan.OpAdd: "+", plan.OpSub: "-", plan.OpMul: "*", plan.OpDiv: "/", plan.OpRem: "%", plan.OpLess: "<", plan.OpEqual: "==",
	plan.OpShl: "<<", plan.OpShr: ">>", plan.OpAnd: "&", plan.OpOr: "|", plan.OpXor: "^",
}

// formula returns n for a reader. An operand of an infix operation gets brackets.
func (n *exprNode) formula(operand bool) string {
	switch {
	case n.dim != "":
		return n.dim
	case n.local != "":
		return n.local
	case n.op == plan.OpConst:
		return fmt.Sprint(n.value)
	}
	symbol, isInfix := infix[n.op]
	var args []string
	for _, arg := range n.args {
		args = append(args, arg.formula(isInfix))
	}
	switch {
	case isInfix && operand:
		return "(" + strings.Join(args, " "+symbol+" ") + ")"
	case isInfix:
		return strings.Join(args, " "+symbol+" ")
	case n.op == plan.OpParam || n.op == plan.OpPass:
		args = append(args, fmt.Sprint(n.value))
	}
	name := fmt.Sprint("op", n.op)
	if names := enumNames[reflect.TypeOf(n.op)]; int(n.op) < len(names) {
		name = unexported(strings.TrimPrefix(names[n.op], "Op"))
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}
