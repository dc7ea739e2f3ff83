package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// FragmentAttention is a MatrixAttention, with held queries and no mask but its limits, whose scores become weights without leaving their fragments.
// A subgroup needs whole rows for that, so all those of a crew do the same work.
type FragmentAttention struct{ MatrixAttention }

func (t FragmentAttention) String() string {
	return t.MatrixAttention.String() + ", weighed in fragments"
}

const attentionCrew = target.LeastInvocations / AttentionCrews

// matrixAttentionKinds returns those for an attention with narrow factors, best first.
// A mask or a bias is read faster in runs, as KindMatrixAttention does, than an element at a time.
func (p *Planner) matrixAttentionKinds() []Kind {
	att, _ := p.attention()
	if att.Mix && p.mixesInFragments(att) {
		return []Kind{KindFragmentAttention, KindMatrixAttention}
	}
	if att.Mix || !p.matrixAttention(Choice{}).Held || !att.Unmasked.IsBool(true) {
		return []Kind{KindMatrixAttention}
	}
	rest := p.Replacer(map[*ir.Expr]*ir.Expr{att.Products[0].Reduction: p.Var(p.NewVar("product", plan.F32))}).Rewrite(att.Taken)
	if slices.ContainsFunc(analysis.Loads(rest), func(load *ir.Expr) bool { return load.Uses(att.Key.Index) }) {
		return []Kind{KindMatrixAttention}
	}
	return []Kind{KindFragmentAttention, KindMatrixAttention}
}

func (p *Planner) fragmentAttention(c Choice) Tiling {
	if att, _ := p.attention(); att.Mix {
		return p.fragmentMix(c)
	}
	tile := p.matrixAttention(c)
	tile.Blocks = false
	return FragmentAttention{tile}
}

// tooManyKeys returns where the sums need the blocks for which a FragmentAttention has no registers.
func (p *Planner) tooManyKeys() *ir.Expr {
	att, _ := p.attention()
	return p.Less(p.Int(int64(matrixTerms/p.matrixAttention(Choice{}).Parts)), p.Expected([]ir.Range{att.Key}, att.Reduction))
}

// stripsMisfit returns on which devices a subgroup has more than one strip, or a fragment of sums is not the shape of one of factors.
func (p *Planner) stripsMisfit() *ir.Expr {
	factors := p.Int(int64(p.factors()))
	cols, depth := p.Host(plan.OpMatrixCols, factors), p.Host(plan.OpMatrixDepth, factors)
	return p.Or(p.Less(p.Int(attentionCrew), p.Host(plan.OpSubgroupSize)), p.Or(p.Less(cols, depth), p.Less(depth, cols)))
}

// repeatsStrips returns on which devices a crew has several subgroups.
func (p *Planner) repeatsStrips() *ir.Expr {
	return p.Less(p.Host(plan.OpSubgroupSize), p.Int(attentionCrew))
}
