package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	// A scatter has an Update for each of up to fewColumns columns, unless those take more than columnsSize expression nodes.
	fewColumns  = 8
	columnsSize = 600
)

// unrollScatter adds an Update for each point but the last of a scatter's short axis, and leaves n that one.
// They share the work of finding their row, and fuse with the other statements over the long axes.
//
//	t[k, key[i]] += v[k, i] for k in 2    becomes    t[0, key[i]] += v[0, i]; t[1, key[i]] += v[1, i]
func (b *splitter) unrollScatter(n *flow.Node) {
	if n.Kind != flow.Update || !n.Accumulates() || analysis.HasLoops(n.Exprs()...) || slices.Contains(analysis.Buffers(n.Exprs()...), n.Base) {
		return
	}
	axis := slices.IndexFunc(n.Axes, func(r ir.Range) bool {
		points, fixed := b.Fixed([]ir.Range{r})
		return fixed && points > 1 && points <= fewColumns && points*analysis.Size(n.Exprs()...) <= columnsSize && slices.Contains(n.Subs, b.Var(r.Index))
	})
	if axis < 0 || b.HasAtMost(n.Axes, b.SmallNest) {
		return
	}
	whole, others := *n, slices.Delete(slices.Clone(n.Axes), axis, axis+1)
	axes, coords := b.Axes(ir.Extents(others))
	columns, _ := b.Fixed(whole.Axes[axis : axis+1])
	for c := range columns {
		column := whole
		column.Axes, column.Base = axes, n.Base
		column.Rewrite(b.At(whole.Axes, slices.Insert(slices.Clone(coords), axis, b.Int(int64(c)))).Apply)
		if c == columns-1 {
			*n = column
			return
		}
		column.Out = flow.Temp(whole.Out.Name, whole.Out.Type, whole.Out.Shape)
		b.block.Add(&column)
		n.Base = column.Out
	}
}
