package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// mixOf recognises a plain sum of values whose weights are made from inner products, as in the backward pass of an attention.
//
//	sum(f(sum(a[i, d] * b[j, d] for d), i, j) * v[j, e] for j)
func (a Analyzer) mixOf(axes []ir.Range, e *ir.Expr) (att Attention, ok bool) {
	if e.Type != plan.F32 || e.Body().Op != ir.OpMul || !HasLoops(e.Body()) {
		return att, false
	}
	weight, value := e.Body().Args[0], e.Body().Args[1]
	if HasLoops(value) {
		weight, value = value, weight
	}
	att, ok = a.divide(axes, Attention{Reduction: e, Mix: true, Score: weight, Value: value})
	// All pairs serve a few columns better.
	if !ok || len(att.Products) < len(Reductions(weight)) || len(att.Products) > maxScoreProducts || a.HasAtMost(att.Cols, MaxJammed) {
		return att, false
	}
	tests, holds := Conjuncts(e.Cond()), map[*ir.Expr]*ir.Expr{}
	for _, test := range a.weightMasks(weight) {
		if !slices.Contains(tests, test) {
			tests = append(tests, test)
		}
	}
	for _, test := range tests {
		holds[test] = a.Bool(true)
	}
	// The factors of the products are loaded for whole tiles, where the tests need not hold.
	for _, c := range att.Products {
		holds[c.Reduction] = c.Reduction
	}
	att.Taken = a.Replacer(holds).Rewrite(weight)
	att.Limits, tests = a.LimitsOf(att.Key, tests)
	att.Unmasked = a.And(tests...)
	return att, true
}

// weightMasks returns conditions without which a weight has the factor exp(-inf).
func (a Analyzer) weightMasks(weight *ir.Expr) []*ir.Expr {
	switch x, zero := weight.Args, a.Zero(weight.Type); {
	case weight.Op == ir.OpMul:
		return append(a.weightMasks(x[0]), a.weightMasks(x[1])...)
	case weight.Op == ir.OpDiv, weight.Op == ir.OpNeg, weight.Op == ir.OpConvert && x[0].Type == weight.Type:
		return a.weightMasks(x[0])
	case weight.Op == ir.OpSelect && x[2] == zero:
		return a.weightMasks(x[1])
	case weight.Op == ir.OpSelect && x[1] == zero:
		return a.weightMasks(x[2])
	case weight.Op == ir.OpExp && x[0].Op == ir.OpSub:
		tests, _ := a.masks(x[0].Args[0])
		return tests
	}
	return nil
}

// A Term is the product of some Factors over that of some Divisors.
type Term struct{ Factors, Divisors []*ir.Expr }

// TermOf takes a product of floats apart. It asks open what each factor stands for, which may be that factor.
func (a Analyzer) TermOf(e *ir.Expr, open func(factor *ir.Expr) *ir.Expr) Term {
	switch x := e.Args; e.Op {
	case ir.OpMul:
		return a.TermOf(x[0], open).Times(a.TermOf(x[1], open))
	case ir.OpDiv:
		return a.TermOf(x[0], open).Times(Term{Divisors: x[1:]})
	case ir.OpNeg:
		return a.TermOf(x[0], open).Times(Term{Factors: []*ir.Expr{a.Float(e.Type, -1)}})
	}
	if opened := open(e); opened != e {
		return a.TermOf(opened, open)
	}
	return Term{Factors: []*ir.Expr{e}}
}

// Times returns the product of two terms.
func (t Term) Times(other Term) Term {
	return Term{slices.Concat(t.Factors, other.Factors), slices.Concat(t.Divisors, other.Divisors)}
}

// Split returns the parts of a term that use one of indexes, and the others.
func (t Term) Split(indexes ...*ir.Var) (using, others Term) {
	split := func(parts []*ir.Expr) (using, others []*ir.Expr) {
		for _, part := range parts {
			if part.UsesAny(indexes) {
				using = append(using, part)
			} else {
				others = append(others, part)
			}
		}
		return using, others
	}
	using.Factors, others.Factors = split(t.Factors)
	using.Divisors, others.Divisors = split(t.Divisors)
	return using, others
}

// Joined returns the value of a term in f32.
func (a Analyzer) Joined(t Term) *ir.Expr {
	value := a.Float(plan.F32, 1)
	for i, factor := range t.Factors {
		if i == 0 {
			value = factor
		} else {
			value = a.Mul(value, factor)
		}
	}
	for _, divisor := range t.Divisors {
		value = a.Apply(ir.OpDiv, value, divisor)
	}
	return value
}
