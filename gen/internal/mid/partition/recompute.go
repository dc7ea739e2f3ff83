package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Recompute has a row reduction repeat a total of its own length rather than wait for it. A workgroup
// then reads one more row, and the dispatch for the partial results may go.
//
//	s = sum(y[k] for k); a[i] = sum(w[i, k] * y[k] / s for k)    is one dispatch, however long y is
func Recompute(p *flow.Program, machine *target.Machine) {
	for _, block := range flow.Blocks(p.Items) {
		recomputeTotals(p.Spec, machine, block)
	}
}

// repeatWork is the most work for each term of a total that is worth repeating.
const repeatWork = 40

func recomputeTotals(s *flow.Spec, machine *target.Machine, block *flow.Block) {
	for _, n := range block.Nodes {
		images := map[*ir.Expr]*ir.Expr{}
		for _, row := range analysis.Reductions(n.Exprs()...) {
			if n.Partial || n.Kind == flow.Along || s.PatternOf(n.Axes, row) != analysis.Rows || s.HasAtMost(n.Axes, machine.BusyRows-1) || machine.FewRows {
				continue
			}
			for _, finish := range analysis.Reductions(row.Body(), row.Cond()) {
				if whole := wholeTotal(s, block, n, finish, row); whole != nil {
					images[finish] = whole
				}
			}
		}
		if len(images) > 0 {
			n.Rewrite(s.Replacer(images).Rewrite)
		}
	}
	block.Prune()
}

// wholeTotal returns the reduction whose partial results finish combines, if that is cheap and has the ranges of row.
func wholeTotal(s *flow.Spec, block *flow.Block, reader *flow.Node, finish, row *ir.Expr) *ir.Expr {
	total := block.Def(finish.Body().Buffer)
	if total == nil || total.Kind != flow.Total || total.Subs != nil || total.Unit != reader.Unit || total.Workgroup != reader.Workgroup ||
		!slices.Equal(ir.Extents(total.Axes), ir.Extents(row.Ranges())) || analysis.Work(total.Exprs()...) > repeatWork ||
		(total.Value.Has|total.Cond.Has)&(ir.HasReduce|ir.HasLoop|ir.HasFault) != 0 {
		return nil
	}
	reader.Inlined = slices.Concat(reader.Inlined, total.Inlined, []string{total.Rule})
	at := s.At(total.Axes, s.Vars(row.Ranges()))
	return s.Reduce(finish.Reduction, at.Apply(total.Value), at.Apply(total.Cond), row.Ranges()...)
}
