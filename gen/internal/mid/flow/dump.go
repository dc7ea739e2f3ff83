package flow

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
)

func (n *Node) String() string {
	if n.Kind == Along {
		return n.alongString()
	}
	var text strings.Builder
	var p ir.Printer
	var clauses string
	for _, axis := range n.Axes {
		clauses += " " + p.Range(axis)
	}
	op := ""
	switch {
	case len(n.Others) > 0:
		op = n.Reduction.String()
	case n.Reduction != 0:
		op = n.Reduction.Op().String()
	case n.Op != ir.OpInvalid:
		op = n.Op.String()
	}
	target := p.Expr(&ir.Expr{Op: ir.OpLoad, Buffer: n.Out, Args: n.Subs})
	fmt.Fprintf(&text, "%s%s %s= %s%s", [...]string{Update: "update ", Scan: "scan ", Total: "total ", Assign: "assign "}[n.Kind], target, op, p.Expr(n.Value), clauses)
	if !n.Cond.IsBool(true) {
		fmt.Fprintf(&text, " if %s", p.Expr(n.Cond))
	}
	return text.String()
}

func (n *Node) alongString() string {
	var p ir.Printer
	var results []string
	for _, result := range n.Results() {
		results = append(results, result.Name)
	}
	text := fmt.Sprintf("%s %s", n.Row.Op, strings.Join(results, ", "))
	switch n.Row.Op {
	case Count, Deal:
		text += fmt.Sprintf(" by the digit at bit %d", n.Row.Shift)
	case FFT:
		text += fmt.Sprintf(" from length %d to %d", n.Row.Done, n.Row.Done*n.Row.Radix)
	}
	text += ": " + p.Expr(n.Value)
	for _, r := range n.Row.Batch() {
		text += " " + p.Range(r)
	}
	if text += ", along " + strings.TrimPrefix(p.Range(n.Row.Along()), "for "); n.Row.Reversed {
		text += " reversed"
	}
	if !n.Cond.IsBool(true) {
		text += " if " + p.Expr(n.Cond)
	}
	return text
}

// Write lists items. Contents gives the lines that stand for each block.
func Write(text *strings.Builder, items []Item, indent string, contents func(*Block) []string) {
	for _, item := range items {
		switch item := item.(type) {
		case *Block:
			for _, line := range contents(item) {
				fmt.Fprintf(text, "%s%s\n", indent, line)
			}
		case *Loop:
			if item.Test != nil {
				Write(text, []Item{item.Test}, indent, contents)
			}
			fmt.Fprintf(text, "%srepeat %s\n", indent, item.Text)
			Write(text, item.Body, indent+"  ", contents)
		case *Communicate:
			fmt.Fprintf(text, "%scommunicate %s\n", indent, item.Text)
		}
	}
}

func (p *Program) String() string {
	var text strings.Builder
	Write(&text, p.Items, "", func(block *Block) (lines []string) {
		for _, n := range block.Nodes {
			lines = append(lines, n.String())
		}
		return lines
	})
	return text.String()
}
