package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// mostPanel bounds the rows of a panel, panelSize its expression nodes for one vector, and panelSums its results.
	mostPanel = 8
	panelSize = 1500
	panelSums = 32
	// leastSharing is the number of rows that should share a vector's loads, even past panelSize.
	leastSharing = 4
	// panelPasses is the number of groups that a lane takes. Fewer would leave it mostly combining, and more make the last workgroups late.
	panelPasses = 4
	// busyPanels is how many times the lanes that hide a GPU's latency a matrix should have.
	busyPanels = 4
)

// Panel returns how many neighbours along the last of its other axes a team of Rows takes, each with all points of the jam's own.
// They are rows of a matrix, which share the loads of a vector.
func (j Jam) Panel(axes []ir.Range) int {
	if j.Axis < 0 {
		return j.Points
	}
	own, _ := axes[j.Axis].Hi.Int()
	return j.Points / int(own)
}

// readsGroups reports whether a reduction in exprs decodes many quantised elements at each of its points: see quant.Group.
func readsGroups(exprs []*ir.Expr) bool {
	return slices.ContainsFunc(analysis.Reductions(exprs...), func(e *ir.Expr) bool { return e.Bound[len(e.Bound)-1].Group })
}

// hasManyPanels reports whether such a nest fills the GPU with the least of workgroups. Those keep fewer lanes waiting at their ends.
func (p *Planner) hasManyPanels() bool {
	return p.dispatch.Workgroup == 0 && readsGroups(p.lead.Exprs()) && !p.HasAtMost(p.lead.Axes, mostPanel*busyPanels*p.gpu.BusyLanes/target.LeastInvocations-1)
}

// panels is rows for such a nest, with a number of groups in its longest row. An f32 of the vector is about seven times
// the size of a weight, so a team that took one row would be bound by the cache.
func (t *tiler) panels(groups *ir.Expr) Rows {
	t.assumeWholeBlocks()
	r := Rows{Vector: 1, Unroll: 1, Jam: t.jam()}
	others := r.Jam.Others(t.axes)
	height := t.panelHeight(others, r.Jam.Points, groups)
	r.Jam.Points *= height

	// One subgroup combines its sums without barriers, which is worth twice the passes.
	lanes, subgroup := t.ceilPow2(t.Quo(groups, t.Int(panelPasses))), t.Int(int64(t.gpu.LineLanes))
	r.Lanes = t.Select(t.Less(t.Times(subgroup, 2), lanes), lanes, subgroup)
	if rows := t.Points(others); rows.OfDims() {
		// A small matrix waits for memory more than it moves it, so it asks for all at once.
		r.Lanes = t.Max(r.Lanes, t.ceilPow2(t.Quo(t.Int(int64(busyPanels*t.gpu.BusyLanes*height)), t.Max(rows, t.Int(1)))))
	}
	if r.Lanes = t.Min(r.Lanes, t.ceilPow2(groups)); t.choice.Lanes != 0 {
		r.Lanes = t.Int(int64(t.choice.Lanes))
	}
	r.Lanes = t.Min(r.Lanes, t.resolve(t.variant.Invocations))
	return r
}

// panelHeight returns how many rows a team takes along the last of axes, for a number of vectors.
func (t *tiler) panelHeight(axes []ir.Range, vectors int, groups *ir.Expr) int {
	if t.isCompact() || t.nest.HasInner() || !analysis.Storable(axes) {
		return 1
	}
	last := axes[len(axes)-1]
	sharing := slices.DeleteFunc(analysis.Reductions(t.exprs()...), func(e *ir.Expr) bool { return !sharesLoads(e, last.Index) })
	if len(sharing) == 0 {
		return 1
	}
	size := analysis.CostWhere(func(e *ir.Expr) bool { return e.Uses(last.Index) }, t.exprs()...).Nodes
	lanes := max(min(t.Most(groups), usualInvocations), 1)
	loses := func(height int) bool {
		return height*size > panelSize && height*len(sharing) > leastSharing || height*vectors > panelSums || t.HasAtMost(axes, height*t.gpu.BusyLanes/lanes-1)
	}
	// A choice counts in other units, and may go past the usual size.
	height := cmp.Or(t.choice.Unroll/4, mostPanel)
	for height > 1 && (t.Most(last.Hi) < height || height*size > 2*unrollSize || t.choice.Unroll == 0 && loses(height)) {
		height /= 2
	}
	return height
}

// assumeWholeBlocks tells lowering of the dims that the spec requires to be multiples of a block. A vector's runs are then aligned in any of its rows.
func (t *tiler) assumeWholeBlocks() {
	const least, most = 32, 512
	for _, dim := range t.Source.Dims {
		for k := most; k >= least; k /= 2 {
			if t.IsMultiple(t.Dim(dim), k) && t.variant.Multiples[dim] == nil {
				t.variant.Multiples[dim] = t.Times(t.Derive(dim.Name+"Blocks", t.Quo(t.Dim(dim), t.Int(int64(k)))), k)
			}
		}
	}
}
