package flow

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// A value that the optimiser adds has the name of the variable that it serves, a dot, and its purpose.
const (
	scanSuffix     = ".scan"
	partsSuffix    = ".parts"
	residualSuffix = ".residual"
	// PartSuffix marks a stored part of an expression that reads too many buffers.
	PartSuffix = ".part"
)

// Variable returns the user's name for what the node computes.
func (n *Node) Variable() string {
	name, _, _ := strings.Cut(n.Out.Name, ".")
	return name
}

// Subject describes the node's value to the user.
func (n *Node) Subject() string {
	switch variable := n.Variable(); {
	case n.Out.Name == variable:
		return variable
	case strings.HasPrefix(n.Out.Name, variable+scanSuffix):
		return "the scan for " + variable
	case strings.HasSuffix(n.Out.Name, PartSuffix):
		return "a part of the expression for " + variable
	default:
		return "the reduction for " + variable
	}
}

// onto returns the substitution of shared indexes for those of ranges. Each takes the first name that it stands for.
func (s *Spec) onto(ranges []ir.Range, shared []*ir.Expr) *simplify.Subst {
	for i, r := range ranges {
		if v := shared[i].Var; s.unnamed[v] && !s.unnamed[r.Index] {
			v.Name, s.unnamed[v] = r.Index.Name, false
		}
	}
	return s.At(ranges, shared)
}

// Expand returns the expression that a load of def's value stands for, and remembers a variable's name for it.
func (b *Block) Expand(s *Spec, def *Node, load *ir.Expr) *ir.Expr {
	value := s.element(def, load.Args)
	if b.Aliases == nil {
		b.Aliases = map[*ir.Expr]*ir.Expr{}
	}
	if def.Out.Name == def.Variable() && value.Has&ir.HasLoad != 0 && value.Op != ir.OpLoad && b.Aliases[value] == nil {
		b.Aliases[value] = load
	}
	return value
}

func (n *Node) String() string {
	var text strings.Builder
	var p ir.Printer
	var clauses string
	for _, axis := range n.Axes {
		clauses += " " + p.Range(axis)
	}
	op := ""
	if n.Op != ir.OpInvalid {
		op = n.Op.String()
	}
	target := p.Expr(&ir.Expr{Op: ir.OpLoad, Buffer: n.Out, Args: n.Subs})
	fmt.Fprintf(&text, "%s%s %s= %s%s", [...]string{Update: "update ", Scan: "scan ", Total: "total "}[n.Kind], target, op, p.Expr(n.Value), clauses)
	if !n.Cond.IsBool(true) {
		fmt.Fprintf(&text, " if %s", p.Expr(n.Cond))
	}
	return text.String()
}
