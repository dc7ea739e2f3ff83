package flow

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// The host evaluates a statement's ranges and a loop's count, and its division by zero gives 0 in silence.
// Package check refuses dims that lead there. What a param or a pass number decides, a kernel reports.

// noteAcceptedDivisors finds the divisions that package check has refused dims for. A check of
// one in a kernel would hide an extent from the host, and so keep its reduction in one workgroup.
func (s *Spec) noteAcceptedDivisors() {
	s.extents, s.nonZero = map[*ir.Expr]*ir.Expr{}, map[*ir.Expr]bool{}
	host := newTranslator(s, nil)
	for _, buffer := range s.Source.Buffers {
		for _, extent := range buffer.Shape {
			if buffer.Declared {
				s.extents[extent] = host.expr(extent)
			}
		}
	}
	for _, r := range s.Source.Requires {
		if r.Holds.Op != ir.OpNot || r.Holds.Args[0].Op != ir.OpEq || !r.Holds.Args[0].Args[1].IsInt(0) {
			continue
		}
		// A requirement is evaluated without wrapping.
		if divisor := host.expr(r.Holds.Args[0].Args[0]); divisor.Type == plan.I32 && s.Exact(divisor) {
			s.nonZero[divisor] = true
		}
	}
}

// dividesByZero returns whether a checked host expression divides by zero, at dims that have been accepted.
func (b *builder) dividesByZero(e *ir.Expr) *ir.Expr {
	some := b.Bool(false)
	for _, d := range slices.DeleteFunc(b.Divisions(e), ir.Division.OfDims) {
		some = b.Or(some, b.onHost(b.ByZero(d)))
	}
	return some
}

// onHost translates a checked host expression.
func (b *builder) onHost(e *ir.Expr) *ir.Expr {
	return newTranslator(b.Spec, nil).withPasses(b.passes).expr(e)
}

// checkRanges reports a division by zero in the ranges of the statement in hand. One inside an empty range is not reached.
func (b *builder) checkRanges(ranges []ir.Range) {
	for i, r := range ranges {
		bad := b.Or(b.dividesByZero(r.Lo), b.dividesByZero(r.Hi))
		if bad.IsBool(false) {
			continue
		}
		for _, outer := range ranges[:i] {
			bad = b.And(bad, b.Less(b.onHost(outer.Lo), b.onHost(outer.Hi)))
		}
		b.reportDivision(bad)
	}
}

// checkCount reports a division by zero in a loop's count, where bad holds.
func (b *builder) checkCount(source *ir.Loop, bad *ir.Expr) {
	if !bad.IsBool(false) {
		key, _ := source.Keys()
		b.origin = Origin{Rule: key, Pos: source.Pos, Unit: b.newUnit(b.options.NoFuse), Variable: "its count"}
		if source.Branch {
			b.origin.Variable = "its condition"
		}
		b.reportDivision(bad)
	}
}

// reportDivision adds a node that faults where bad holds, and does nothing else.
func (b *builder) reportDivision(bad *ir.Expr) {
	b.assign(b.Status, &Node{
		Kind: Update, Out: version(b.Status), Base: b.latest(b.Status), Subs: []*ir.Expr{b.Int(0)}, Op: ir.OpMin,
		Value: b.Const(plan.U32, math.MaxUint32), Origin: b.origin,
		Cond: newTranslator(b.Spec, b).checked(b.Not(bad), b.Bool(false), plan.DivideByZero, b.origin.Variable),
	})
}

// startsWithRule reports whether the first step of a loop's pass is a rule.
func startsWithRule(loop *ir.Loop) bool {
	if len(loop.Steps) == 0 || loop.While != nil {
		return false
	}
	_, isRule := loop.Steps[0].(*ir.Rule)
	return isRule
}
