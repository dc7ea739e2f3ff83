package rewrite

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Settle marks the nodes around each scan of integers that float arithmetic decides. Several kernels evaluate its terms,
// and if one rounded otherwise, a compaction would lose an element:
//
//	pos[i] = count(a * x[k] + b > 0 for k in i); list[pos[i]] = i if a * x[i] + b > 0
func Settle(p *flow.Program) {
	for _, block := range flow.Blocks(p.Items) {
		decided := map[*ir.Buffer]bool{}
		for _, n := range block.Nodes {
			if n.Kind == flow.Scan && !n.Value.Type.IsFloat() {
				sources, rounds := sourcesOf(block, n)
				for _, source := range sources {
					source.Settled = source.Settled || rounds && (source == n || len(source.Axes) == 0)
				}
				decided[n.Out] = rounds
			} else if slices.ContainsFunc(analysis.Buffers(n.Exprs()...), func(value *ir.Buffer) bool { return decided[value] }) {
				n.Settled, decided[n.Out] = true, n.Kind == flow.Define && !n.Value.Type.IsFloat()
			}
		}
	}
}

// sourcesOf returns a node and the Defines that might be inlined into it, and whether any has float sums or products.
func sourcesOf(block *flow.Block, n *flow.Node) (sources []*flow.Node, rounds bool) {
	seen := map[*flow.Node]bool{}
	sources = []*flow.Node{n}
	for i := 0; i < len(sources); i++ {
		ir.Walk(func(e *ir.Expr) bool {
			rounds = rounds || e.Type.IsFloat() && (e.Op == ir.OpMul || e.Op == ir.OpReduce)
			if def := block.Def(e.Buffer); def != nil && def.Kind == flow.Define && !seen[def] {
				seen[def], sources = true, append(sources, def)
			}
			return true
		}, sources[i].Value)
	}
	return sources, rounds
}
