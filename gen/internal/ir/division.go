package ir

import "slices"

// A Division is an integer /, % or mod inside a larger expression.
type Division struct {
	Expr *Expr
	// Reached holds unless a select, && or || skips the division.
	Reached *Expr
}

// Divisions returns those in a host expression whose divisors are not constants other than 0, operands first.
func (t *Table) Divisions(root *Expr) []Division {
	var nodes []*Expr
	Walk(func(e *Expr) bool { nodes = append(nodes, e); return true }, root)
	if !slices.ContainsFunc(nodes, mayDivideByZero) {
		return nil
	}
	// Users are newer than their operands, so each condition is whole before it is passed on.
	slices.SortFunc(nodes, func(a, b *Expr) int { return byID(b, a) })
	reached := map[*Expr]*Expr{root: t.Bool(true)}
	var divisions []Division
	for _, e := range nodes {
		if mayDivideByZero(e) {
			divisions = append(divisions, Division{e, reached[e]})
		}
		for i, arg := range e.Args {
			switch old, here := reached[arg], t.operandReached(e, i, reached[e]); {
			case old == nil || old == here || here.IsBool(true):
				reached[arg] = here
			case !old.IsBool(true):
				reached[arg] = t.Apply(OpLogicalOr, old, here)
			}
		}
	}
	slices.Reverse(divisions)
	return divisions
}

func mayDivideByZero(e *Expr) bool {
	divides := e.Op == OpDiv || e.Op == OpRem || e.Op == OpMod
	return divides && e.Type.IsInteger() && (e.Args[1].Op != OpConst || e.Args[1].IsInt(0))
}

// operandReached returns when e evaluates its i'th operand, given when e itself is evaluated.
func (t *Table) operandReached(e *Expr, i int, reached *Expr) *Expr {
	guard, holds := e.Guard(i)
	if guard == nil {
		return reached
	}
	if !holds {
		guard = t.Apply(OpNot, guard)
	}
	if reached.IsBool(true) {
		return guard
	}
	return t.Apply(OpLogicalAnd, reached, guard)
}

// Divisor returns what d divides by.
func (d Division) Divisor() *Expr { return d.Expr.Args[1] }

// OfDims reports whether the dims alone decide if d divides by zero.
func (d Division) OfDims() bool { return d.Divisor().OfDims() && d.Reached.OfDims() }

// ByZero returns whether d is evaluated with a divisor of 0.
func (t *Table) ByZero(d Division) *Expr {
	zero := t.Apply(OpEq, d.Divisor(), t.Const(d.Divisor().Type, 0))
	if d.Reached.IsBool(true) {
		return zero
	}
	return t.Apply(OpLogicalAnd, d.Reached, zero)
}
