package gocode

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/runtime/plan"
)

// exprs prints the expressions of a plan. Dims, the device's limits, and expressions that are long or repeat,
// become local variables with their formulas above them, so that the literal itself stays short.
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
func (x *exprs) code(n *exprNode, root bool) term {
	if !x.counted {
		n.uses++
		return term{}
	}
	if n.local != "" {
		return word(n.local)
	}
	code, formula := x.spell(n), ""
	switch {
	case n.dim != "":
		n.local = x.locals.fresh("dim" + check.GoName(keepWords(n.dim, "")))
	case n.op == plan.OpSubgroupSize || n.op == plan.OpMaxInvocations || n.op == plan.OpMaxShared:
		n.local = x.locals.fresh(opName(n.op))
	case n.uses > 1 && n.size >= leastShared || root && n.size >= leastLong:
		formula = n.formula(false)
		n.local = x.locals.fresh(fmt.Sprint("e", len(x.locals)))
	default:
		return code
	}
	x.definitions = append(x.definitions, jen.Add(commentLines(formula, 1)).Id(n.local).Op(":=").Add(code.layout(1, len(n.local+" := "))))
	return word(n.local)
}

func (x *exprs) spell(n *exprNode) term {
	args, value := []term{enum(reflect.ValueOf(n.op))}, word(fmt.Sprint(n.value))
	for _, arg := range n.args {
		args = append(args, x.code(arg, false))
	}
	switch {
	case len(n.args) > 0:
		return call(x.shorthand("op", "Apply"), args...)
	case n.op == plan.OpConst:
		return call(x.shorthand("num", "Const"), value)
	}
	return call(qualified(planPath, "Leaf"), args[0], value)
}

// shorthand returns a local name for a function of package plan, and defines it before its first use.
func (x *exprs) shorthand(local, function string) term {
	if x.counted && !x.locals[local] {
		x.definitions = append(x.definitions, jen.Id(x.locals.fresh(local)).Op(":=").Qual(planPath, function))
	}
	return word(local)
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
	return opName(n.op) + "(" + strings.Join(args, ", ") + ")"
}

func opName(op plan.Op) string {
	if name, ok := constNames[op]; ok {
		return unexported(strings.TrimPrefix(name, "Op"))
	}
	return fmt.Sprint("op", op)
}
