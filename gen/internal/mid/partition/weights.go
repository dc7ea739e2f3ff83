package partition

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// expandPairs expands the loads in a weight that move with all the indexes of a pair. It leaves the operands of its reductions.
func (m *namer) expandPairs(weight *ir.Expr, pair []*ir.Var) *ir.Expr {
	isPair := usesAll(pair)
	var expand func(*ir.Expr) *ir.Expr
	expand = m.Rewriter(func(e *ir.Expr) bool { return len(e.Bound) > 0 || !isPair(e) }, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpLoad {
			return e
		}
		value := m.expand(e)
		if value == e {
			return e
		}
		if value = expand(value); analysis.Size(value) > maxTableSize {
			return e
		}
		m.scores = append(m.scores, m.block.Def(e.Buffer))
		return value
	}).Rewrite
	return expand(weight)
}

// withNarrowOperands expands the loads in a weight's products, and in a value, that name a narrow operand times what is the same along it.
// Matrix units can then take that operand as it is: see analysis.Lean. It leaves the scores, which should round as they did for their maximum.
func (m *namer) withNarrowOperands(weight, value *ir.Expr, cols []*ir.Var) (_, _ *ir.Expr) {
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			images[e] = m.ReduceLike(e, m.unscaled(e.Body(), e.Bound), e.Cond(), e.Ranges()...)
		}
		return e.Op != ir.OpExp && len(e.Bound) == 0
	}, weight)
	return m.Replacer(images).Rewrite(weight), m.unscaled(value, cols)
}

// unscaled does that for the loads in e that move with some indexes.
func (m *namer) unscaled(e *ir.Expr, indexes []*ir.Var) *ir.Expr {
	return m.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		if !load.UsesAny(indexes) || load.Buffer.Type != plan.F32 {
			return load
		}
		value := m.expand(load)
		moving, _ := m.TermOf(value, m.WithoutRescue).Split(indexes...)
		if value == load || analysis.HasLoops(value) || hasFault(value) || len(moving.Factors) != 1 || len(moving.Divisors) > 0 || moving.Factors[0].Op != ir.OpLoad {
			return load
		}
		operand := m.unscaled(moving.Factors[0], indexes)
		if operand == moving.Factors[0] && !m.IsNarrow(operand, plan.F16) && !m.IsNarrow(operand, plan.BF16) {
			return load
		}
		return m.Replacer(map[*ir.Expr]*ir.Expr{moving.Factors[0]: operand}).Rewrite(value)
	}).Rewrite(e)
}
