package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// seedSquares starts each softened distance in terms from its constant, which makes every square part of a multiply-add.
//
//	m * rsqrt(x*x + y*y + 0.01)    becomes    m * rsqrt(0.01 + x*x + y*y)
//
// Nothing there can cancel, so the distance changes by a few roundings. It must be only a factor of the terms of
// float sums, whose bound has room for that.
func (a Analyzer) seedSquares(terms []PairTerm) {
	var summed, exact []*ir.Expr
	for _, term := range terms {
		if exact = append(exact, term.Cond); term.Reduction.Reduction == ir.Sum && term.Body.Type.IsFloat() {
			summed = append(summed, term.Body)
		} else {
			exact = append(exact, term.Body)
		}
	}
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if slices.Contains([]ir.Op{ir.OpMul, ir.OpDiv, ir.OpNeg, ir.OpSqrt, ir.OpRsqrt}, e.Op) {
			return true
		}
		if images[e] = a.seeded(e); images[e] == e {
			exact = append(exact, e)
		}
		return false
	}, summed...)
	ir.Walk(func(e *ir.Expr) bool {
		delete(images, e)
		return true
	}, exact...)
	replace := a.Replacer(images)
	for i := range terms {
		terms[i].Body = replace.Rewrite(terms[i].Body)
	}
}

// seeded returns e with its last term first, if that is a constant or a square that all points share and the others are squares.
func (a Analyzer) seeded(e *ir.Expr) *ir.Expr {
	if e.Op != ir.OpAdd {
		return e
	}
	isSquare := func(e *ir.Expr) bool { return e.Op == ir.OpMul && e.Args[0] == e.Args[1] }
	rest, sum := e.Args[0], e.Args[1]
	if value, isConst := sum.Float(); !(isConst && value >= 0) && !(isSquare(sum) && sum.OnHost()) {
		return e
	}
	for ; rest.Op == ir.OpAdd && isSquare(rest.Args[1]); rest = rest.Args[0] {
		sum = a.Apply(ir.OpAdd, rest.Args[1], sum)
	}
	if !isSquare(rest) {
		return e
	}
	return a.Apply(ir.OpAdd, rest, sum)
}
