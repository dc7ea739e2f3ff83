package ir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// formatBudget bounds the nodes printed, since a tree can be exponentially larger than its graph.
const formatBudget = 400

var hostNames = map[plan.Op]string{
	plan.OpSubgroupSize: "subgroup_size", plan.OpMaxInvocations: "max_invocations", plan.OpMaxShared: "max_shared",
	plan.OpMatrixRows: "matrix_rows", plan.OpMatrixCols: "matrix_cols", plan.OpMatrixDepth: "matrix_depth",
	plan.OpCeilPow2: "ceil_pow2", plan.OpCeilLog2: "ceil_log2", plan.OpMagic: "magic",
}

// String returns e much as a spec would write it, cut short if it is long.
func (e *Expr) String() string { return new(Printer).Expr(e) }

// A Printer writes expressions that belong together. Variables that are in scope at once get different names.
type Printer struct {
	// Aliases has the load to write in place of each expression that was a temp.
	Aliases map[*Expr]*Expr

	names  map[*Var]string
	taken  map[string]bool
	budget int
}

// Expr returns the text of e, which is spelled out even if it has an alias.
func (p *Printer) Expr(e *Expr) string {
	for _, v := range e.Free {
		p.name(v)
	}
	p.budget = formatBudget
	return p.spell(e, false)
}

// name returns v's own name, with primes if another variable has that.
func (p *Printer) name(v *Var) string {
	if p.names == nil {
		p.names, p.taken = map[*Var]string{}, map[string]bool{}
	}
	name, ok := p.names[v]
	if !ok {
		for name = v.Name; p.taken[name]; {
			name += "'"
		}
		p.names[v], p.taken[name] = name, true
	}
	return name
}

// Range returns the clause that introduces an index.
func (p *Printer) Range(r Range) string {
	p.budget = formatBudget
	return p.clause(r)
}

func (p *Printer) clause(r Range) string {
	if r.Lo.IsInt(0) {
		return "for " + p.name(r.Index) + " in " + p.expr(r.Hi, false)
	}
	return "for " + p.name(r.Index) + " in range(" + p.list([]*Expr{r.Lo, r.Hi}) + ")"
}

func (p *Printer) expr(e *Expr, operand bool) string {
	if alias := p.Aliases[e]; alias != nil {
		e = alias
	}
	return p.spell(e, operand)
}

func (p *Printer) spell(e *Expr, operand bool) string {
	if p.budget--; p.budget < 0 {
		return "..."
	}
	for _, v := range e.Bound {
		if _, named := p.names[v]; !named {
			defer delete(p.taken, p.name(v))
			defer delete(p.names, v)
		}
	}
	switch e.Op {
	case OpConst:
		return formatConst(e)
	case OpVar:
		return p.name(e.Var)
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
		return e.Buffer.Name + "[" + p.list(e.Args) + "]"
	case OpStored:
		return "stored(" + e.Buffer.Name + [...]string{", ", ".transposed, "}[e.Bits] + p.list(e.Args) + ")"
	case OpReduce:
		return p.reduction(e)
	case OpResult:
		return fmt.Sprintf("%s.%d", p.expr(e.Args[0], true), e.Bits)
	case OpHost:
		return hostNames[plan.Op(e.Bits)] + "(" + p.list(e.Args) + ")"
	case OpTuple:
		return "(" + p.list(e.Args) + ")"
	case OpConvert:
		return e.Stored.String() + "(" + p.list(e.Args) + ")"
	case OpNeg, OpNot, OpComplement:
		return e.Op.String() + p.expr(e.Args[0], true)
	}
	if !ops[e.Op].infix {
		return e.Op.String() + "(" + p.list(e.Args) + ")"
	}
	text := p.expr(e.Args[0], true) + " " + e.Op.String() + " " + p.expr(e.Args[1], true)
	if operand {
		return "(" + text + ")"
	}
	return text
}

func (p *Printer) list(args []*Expr) string {
	parts := make([]string, len(args))
	for i, arg := range args {
		parts[i] = p.expr(arg, false)
	}
	return strings.Join(parts, ", ")
}

func (p *Printer) reduction(e *Expr) string {
	text := e.Reduction.String() + "(" + p.expr(e.Body(), false)
	for _, r := range e.Ranges() {
		text += " " + p.clause(r)
	}
	if !e.Cond().IsBool(true) {
		text += " if " + p.expr(e.Cond(), false)
	}
	if e.Body().Op == OpTuple {
		return fmt.Sprintf("%s).%d", text, e.Bits)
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

// Shorten cuts the text of an expression or a statement to the length of a line.
func Shorten(text string) string {
	const width = 140
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width]) + "..."
	}
	return text
}
