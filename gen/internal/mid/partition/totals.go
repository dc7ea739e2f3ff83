package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// ShareChunkTotals takes the total of a scan's row from the totals of its chunks, which seed the scan anyway. Otherwise
// a reduction of the same terms would read them once more, and a read of the scan's last element would have all stored.
//
//	place[i] = count(x[k] > 0 for k in i+1); n = count(x > 0); m = place[N-1]    has    n = m = sum(parts[c] for c)
func ShareChunkTotals(p *flow.Program) {
	for _, block := range flow.Blocks(p.Items) {
		shared := false
		for _, scan := range slices.Clone(block.Nodes) {
			if scan.Kind == flow.Scan && len(scan.Axes) == 1 && scan.Chunks.Index != nil && scan.Others == nil {
				shared = shareChunkTotals(p.Spec, block, scan) || shared
			}
		}
		if shared {
			block.Prune()
		}
	}
}

func shareChunkTotals(s *flow.Spec, block *flow.Block, scan *flow.Node) (shared bool) {
	seed := scan.Chunks.Seed
	if seed.Op != ir.OpReduce || block.Def(seed.Body().Buffer) == nil {
		return false
	}
	parts, whole := block.Def(seed.Body().Buffer), s.Reduce(scan.Reduction, seed.Body(), s.Bool(true), seed.Ranges()...)
	last, identity := s.Load(scan.Out, s.Plus(scan.Axes[0].Hi, -1)), s.NodeCombiner(scan).Identity
	for _, n := range slices.Clone(block.Nodes) {
		if n.Unit != scan.Unit || n.Workgroup != scan.Workgroup {
			continue
		}
		images := map[*ir.Expr]*ir.Expr{}
		if slices.Contains(analysis.Loads(n.Exprs()...), last) {
			images[last] = whole
		}
		for _, finish := range analysis.Reductions(n.Exprs()...) {
			total := block.Def(finish.Body().Buffer)
			if total == nil || total.Kind != flow.Total || total.Subs != nil || total.Reduction != scan.Reduction || !slices.Equal(total.Axes, scan.Axes) ||
				total.Value.Type != scan.Value.Type || total.Value.Has&ir.HasFault != 0 || s.Select(total.Cond, total.Value, identity) != scan.Value {
				continue
			}
			// The parts read what the total does, so they can be as early.
			if at, own := slices.Index(block.Nodes, total), slices.Index(block.Nodes, parts); at < own {
				block.Nodes = slices.Insert(slices.Delete(block.Nodes, own, own+1), at, parts)
			}
			images[finish] = whole
		}
		if len(images) > 0 {
			n.Rewrite(s.Replacer(images).Rewrite)
			shared = true
		}
	}
	return shared
}
