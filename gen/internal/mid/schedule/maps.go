package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// unrollSize bounds the expression nodes of all the points that an invocation takes at once.
	unrollSize = 2400
	// compensatedSize is what a compensated addition counts as among those. Drivers inline it, loops and all.
	compensatedSize = 60
)

// maps schedules a nest without reductions of its own. If it collects, each workgroup has results to combine at its end.
func (t *tiler) maps(collects bool) Map {
	size, last := analysis.Size(t.exprs()...), len(t.axes)-1
	m := Map{Vector: 1, Unroll: 2, Backward: t.dispatch.Stage%2 == 1}
	if t.terse && len(t.members) > target.Vector {
		m.Unroll = 1
	} else if collects && !t.isCompact() {
		m.Unroll = 4
	}
	loops := slices.ContainsFunc(t.exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasLoop != 0 })
	packed := slices.ContainsFunc(t.members, func(m *flow.Node) bool { return m.Kind == flow.Define && m.Out.Type.Size() < 4 })
	switch {
	case last < 0 || loops:
		return Map{Vector: 1, Unroll: 1, Backward: m.Backward}
	case t.choice.Peeled:
		m.Vector, m.Peel = target.Vector, t.peel()
	case t.choice.Unroll == 0 && t.HasAtMost(t.nest.Axes, t.gpu.TinyNest):
		m.Unroll = 1
	case t.isCompact() && !packed:
		m.Unroll = 2
	case size*target.Vector <= 2*unrollSize && !hasWideTypes(t.nest) &&
		(last == 0 || packed || t.MultipleOf(t.axes[last].Hi, target.Vector) || flat(t.Spec, t.nest.Axes, t.nest.Members)):
		m.Vector = target.Vector
	default:
		m.Unroll = 8
	}
	for _, member := range t.members {
		if member.Compensated {
			size += compensatedSize
		}
	}
	// The nests of a kernel share its budget.
	size *= len(t.dispatch.Nests)
	for m.Unroll > 1 && t.HasAtMost(t.nest.Axes, t.gpu.BusyLanes*m.Vector*m.Unroll) {
		m.Unroll /= 2
	}
	for m.Unroll = cmp.Or(t.choice.Unroll, m.Unroll); m.Unroll > 1 && size*m.Vector*m.Unroll > unrollSize; {
		m.Unroll /= 2
	}
	return m
}

// transpose gives each invocation one run of a tile, or four if it has only one tile to keep and there are plenty.
func (t *tiler) transpose() Transpose {
	tiling := Transpose{Side: 2 * TileLanes}
	plenty := t.choice.Peeled || t.fewTiles().IsBool(false)
	if len(t.nest.Transposed) == 1 && (t.choice.Unroll > target.Vector || t.choice.Unroll == 0 && plenty) {
		tiling.Side = largeSide
	}
	if t.choice.Peeled {
		tiling.Peel = t.peel()
	}
	return tiling
}

// largeSide is the side of a transposed tile of which each invocation has four runs.
const largeSide = 4 * TileLanes

// fewTiles returns whether a transpose's large tiles would be half empty, or leave the GPU idle.
func (p *Planner) fewTiles() *ir.Expr {
	axes := p.lead.Axes
	shorter := p.Min(axes[p.lead.Across].Hi, axes[len(axes)-1].Hi)
	return p.Or(p.Less(shorter, p.Int(4*largeSide)), p.Less(p.Points(axes), p.Int(int64(p.gpu.ResidentGroups*largeSide*largeSide))))
}

// flat reports whether the accesses that use all axes follow the order of the points, so that runs of them need not end with a row.
func flat(s *flow.Spec, axes []ir.Range, members []*flow.Node) bool {
	own := s.Flatten(s.Vars(axes), ir.Extents(axes))
	follows := func(buffer *ir.Buffer, subs []*ir.Expr) bool { return s.Flatten(subs, buffer.Shape) == own }
	return !slices.ContainsFunc(members, func(m *flow.Node) bool {
		return m.Kind == flow.Define && !follows(m.Out, m.Subs) || slices.ContainsFunc(analysis.Loads(m.Exprs()...), func(load *ir.Expr) bool {
			direct := !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Has&ir.HasLoad != 0 })
			return direct && len(load.Free) >= len(axes) && !follows(load.Buffer, load.Args)
		})
	})
}

func hasWideTypes(nest *fuse.Nest) bool {
	return slices.ContainsFunc(analysis.Loads(nest.Exprs()...), func(load *ir.Expr) bool { return load.Type.Size() > 4 && len(load.Free) > 0 }) ||
		slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Define && m.Out.Type.Size() > 4 })
}
