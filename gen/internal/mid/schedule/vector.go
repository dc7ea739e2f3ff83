package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

// meetsVector reports whether each reduction of a nest takes a row of some matrices, of a fixed size, against a vector that all points share.
func (p *Planner) meetsVector(nest *fuse.Nest) bool {
	if _, fixed := p.Fixed(nest.Axes); !fixed || nest.Pattern != analysis.Rows || nest.HasInner() || readsGroups(nest.Exprs()) {
		return false
	}
	indexes := ir.Indexes(nest.Axes)
	inVector := func(load *ir.Expr) bool { return !load.UsesAny(indexes) }
	inNeither := func(load *ir.Expr) bool {
		return !inVector(load) && slices.ContainsFunc(indexes, func(v *ir.Var) bool { return !load.Uses(v) })
	}
	products := analysis.Loops(nest.Exprs()...)
	return len(products) > 0 && !slices.ContainsFunc(products, func(e *ir.Expr) bool {
		if e.Op != ir.OpReduce || len(analysis.Loops(e.Body(), e.Cond())) > 0 {
			return true
		}
		_, fixed := p.Fixed(e.Ranges())
		loads := loadsAlong(e.Bound, e.Body(), e.Cond())
		return !fixed || !slices.ContainsFunc(loads, inVector) || slices.ContainsFunc(loads, inNeither)
	})
}

func loadsAlong(indexes []*ir.Var, exprs ...*ir.Expr) []*ir.Expr {
	return slices.DeleteFunc(analysis.Loads(exprs...), func(load *ir.Expr) bool { return !load.UsesAny(indexes) })
}

// normalises reports whether the terms of a nest that meetsVector wait for another reduction, such as the norm of that vector.
func normalises(nest *fuse.Nest) bool {
	return slices.ContainsFunc(analysis.Loops(nest.Exprs()...), func(e *ir.Expr) bool { return analysis.HasLoops(e.Body()) })
}

// hasLoneTeams reports whether each team of the kernel finds a norm for itself, and fits the least workgroup.
// Such a team holds many registers, and would keep them while it waited at the barriers of another.
func (p *Planner) hasLoneTeams() bool {
	if p.dispatch.Workgroup != 0 || p.lead.Total() != nil || !p.meetsVector(p.lead) || !normalises(p.lead) {
		return false
	}
	row, _ := longestRow(p.Spec, p.lead.Axes, p.lead.Members)
	return p.Most(row) <= target.LeastInvocations*streamedElements
}

// shareVector adapts the rows of a nest that meetsVector, which have a length.
func (t *tiler) shareVector(r *Rows, length int) {
	if r.Vector != target.Vector || t.choice.Peeled || r.Preload > 0 {
		return
	}
	// Rows that go together share the vector's loads and arithmetic. The workgroups of a total stay resident, so there more are also more in flight.
	most := 2
	if t.nest.Total() != nil {
		most = mostPanel
	}
	lanes, size := t.Most(r.Lanes), analysis.Size(t.exprs()...)
	for height := 2; height <= most && r.Twins == 0 && height*size <= unrollSize/target.Vector; height *= 2 {
		if !t.HasAtMost(t.axes, (busyPanels*t.gpu.BusyLanes*height-1)/lanes) && t.Most(t.axes[len(t.axes)-1].Hi)%height == 0 {
			r.Jam.Points = height
		}
	}
	if !normalises(t.nest) {
		return
	}
	if r.Unroll%2 == 0 && !slices.ContainsFunc(analysis.Loops(t.exprs()...), func(e *ir.Expr) bool { return !t.takesWideRuns(e.Bound, e.Body()) }) {
		r.Vector, r.Unroll = target.WideRun, r.Unroll/2
	}
	if elements := lanes * r.Unroll * r.Vector; length <= elements && t.nest.Total() == nil {
		// The rows arrive while the team finds the norm.
		r.Preload = elements
	}
}

// takesWideRuns reports whether exprs read 16-bit elements along some indexes, and there only rows of whole runs of target.WideRun.
func (t *tiler) takesWideRuns(along []*ir.Var, exprs ...*ir.Expr) bool {
	loads := loadsAlong(along, exprs...)
	return slices.ContainsFunc(loads, func(load *ir.Expr) bool { return load.Buffer.Type.Size() == 2 }) &&
		!slices.ContainsFunc(loads, func(load *ir.Expr) bool { return !t.MultipleOf(analysis.RowLength(load), target.WideRun) })
}

// TakesTwins holds where a team takes plain rows, and can as well take two. Rows that need peeling will not do, since each starts elsewhere in a run.
func (f Fusion) TakesTwins(nest *fuse.Nest, n *flow.Node) bool {
	row, passes := longestRow(f.Spec, nest.Axes, nest.Members)
	return f.machine.LaunchElements > 0 && nest.Pattern == analysis.Rows && !nest.HasInner() && passes == 1 && row.OfDims() && f.MultipleOf(row, target.Vector) &&
		len(analysis.Loops(n.Exprs()...)) == 0 && !readsGroups(nest.Exprs()) && !hasWideTypes(nest)
}
