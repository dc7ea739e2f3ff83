package ir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// formatBudget bounds the nodes printed, since a tree can be exponentially larger than its graph.
const formatBudget = 400

// String returns e much as a spec would write it, cut short if it is long.
func (e *Expr) String() string {
	f := formatter{budget: formatBudget}
	return f.expr(e, false)
}

type formatter struct{ budget int }

func (f *formatter) expr(e *Expr, operand bool) string {
	if f.budget--; f.budget < 0 {
		return "..."
	}
	switch e.Op {
	case OpConst:
		return formatConst(e)
	case OpVar:
		return e.Var.Name
	case OpDim:
		return e.Dim.Name
	case OpParam:
		return e.Param.Name
	case OpPass:
		return e.Pass.Name
	case OpLoad:
		if len(e.Args) == 0 {
			return e.Buffer.Name
		}
		return e.Buffer.Name + "[" + f.list(e.Args) + "]"
	case OpReduce:
		return f.reduction(e)
	case OpResult:
		return fmt.Sprintf("%s.%d", f.expr(e.Args[0], true), e.Bits)
	case OpConvert:
		return e.Stored.String() + "(" + f.list(e.Args) + ")"
	case OpNeg, OpNot, OpComplement:
		return e.Op.String() + f.expr(e.Args[0], true)
	}
	if e.Op < OpLogicalAnd || e.Op > OpShr {
		return e.Op.String() + "(" + f.list(e.Args) + ")"
	}
	text := f.expr(e.Args[0], true) + " " + e.Op.String() + " " + f.expr(e.Args[1], true)
	if operand {
		return "(" + text + ")"
	}
	return text
}

func (f *formatter) list(args []*Expr) string {
	parts := make([]string, len(args))
	for i, arg := range args {
		parts[i] = f.expr(arg, false)
	}
	return strings.Join(parts, ", ")
}

func (f *formatter) reduction(e *Expr) string {
	text := e.Reduction.String() + "(" + f.expr(e.Body(), false)
	for _, r := range e.Ranges() {
		text += " for " + r.Index.Name + " in range(" + f.list([]*Expr{r.Lo, r.Hi}) + ")"
	}
	if !e.Cond().IsBool(true) {
		text += " if " + f.expr(e.Cond(), false)
	}
	return text + ")"
}

func formatConst(e *Expr) string {
	if v, ok := e.Float(); ok {
		return strconv.FormatFloat(v, 'g', -1, 8*e.Type.Size())
	}
	if e.Type == plan.Bool {
		return strconv.FormatBool(e.Bits != 0)
	}
	if v, _ := e.Int(); e.Type.IsSigned() {
		return strconv.FormatInt(v, 10)
	}
	return strconv.FormatUint(e.Bits, 10)
}
