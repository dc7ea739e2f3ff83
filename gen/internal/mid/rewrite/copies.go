package rewrite

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Copies has the readers of a backward pass's copies read the originals. The gradient of each sum makes such a copy,
// which would hide from fusion how often a value is read, and get it both stored and computed again.
func Copies(p *flow.Program) {
	for _, block := range flow.Blocks(p.Items) {
		updated, originals := map[*ir.Buffer]bool{}, map[*ir.Buffer]*ir.Buffer{}
		for _, n := range block.Nodes {
			for _, base := range n.Bases() {
				updated[base] = true
			}
		}
		for _, n := range block.Nodes {
			if len(originals) > 0 {
				p.Rename(n, originals)
			}
			from := n.Copied()
			if def := block.Def(from); n.Backward && def != nil && def.Unit == n.Unit && !updated[from] && !updated[n.Out] {
				originals[n.Out] = from
			}
		}
	}
}
