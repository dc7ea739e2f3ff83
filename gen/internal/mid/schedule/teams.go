package schedule

import (
	"cmp"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// streamedElements is how much of a row a lane has in flight at a time.
	streamedElements = 16
	// preloadElements is the part of a row up to which a lane can load all that it will need at the start.
	preloadElements = 8
	// maxJam is the extent up to which a team takes all of an axis.
	maxJam = 16
	// shortAverage is the mean length of segments up to which one invocation each is fastest.
	shortAverage = 12
)

func (t *tiler) rows() Rows {
	row, _ := longestRow(t.Spec, t.axes, t.members)
	if row != nil && row.OfDims() && t.choice.Kind != KindResident && !t.choice.Peeled && readsGroups(t.exprs()) {
		return t.panels(row)
	}
	size := t.resolve(t.variant.Invocations)
	r := Rows{Lanes: size, Vector: 1, Unroll: cmp.Or(t.choice.Unroll, 4), Jam: t.jam()}
	vector := t.choice.Kind != KindResident && t.meetsVector(t.nest)
	if vector {
		// Any rows share the vector, so a short axis is no reason to take them together.
		r.Jam = Jam{Axis: -1, Points: 1}
	}
	if r.Jam.Axis < len(t.axes)-1 && !t.choice.Peeled {
		r.Twins = t.nest.Twins
	}
	switch {
	case t.nest.Pattern == analysis.Segments && !t.nest.HasInner():
		r.Masked, r.Lanes = true, t.Max(t.ceilPow2(t.Quo(t.averageLength(t.axes, t.exprs()), t.Int(4))), t.Int(4))
	case row != nil && row.OfDims():
		if t.choice.Peeled {
			r.Vector, r.Peel = target.Vector, t.peel()
		} else if t.MultipleOf(row, target.Vector) && !hasWideTypes(t.nest) {
			r.Vector = target.Vector
		}
		elements := cmp.Or(t.choice.Unroll, streamedElements)
		if t.choice.Kind == KindResident {
			r.Resident, elements = row, t.residentElements(t.choice)
		}
		r.Unroll, r.Lanes = elements/r.Vector, t.ceilPow2(t.CeilQuo(row, t.Int(int64(elements))))
		// A short row still fills cache lines, and a few rows still fill the GPU.
		want := t.Int(int64(t.gpu.LineLanes / r.Vector))
		if rows := t.Points(r.Jam.Others(t.axes)); rows.OfDims() {
			want = t.Max(want, t.ceilPow2(t.Quo(t.Int(int64(t.gpu.BusyLanes)), t.Max(rows, t.Int(1)))))
		}
		if t.Most(row) > target.Vector {
			r.Lanes = t.Max(r.Lanes, t.Min(want, t.ceilPow2(t.Quo(row, t.Int(int64(r.Vector))))))
		}
	}
	if t.choice.Lanes != 0 {
		r.Lanes = t.Int(int64(t.choice.Lanes))
	}
	if t.choice.Peeled {
		r.Lanes = t.Max(r.Lanes, t.Int(PeeledEnds))
	}
	if t.isCompact() {
		r.Vector, r.Unroll = 1, min(r.Vector*r.Unroll, target.Vector)
	}
	r.Rolled, r.Tail = !r.Masked || t.isCompact(), !t.isCompact()
	r.Backward = t.choice.Kind == KindStreamed
	r.Unroll, r.Lanes = max(r.Unroll/r.Jam.Points, 1), t.Min(r.Lanes, size)
	if lanes, fixed := r.Lanes.Int(); fixed && row != nil && r.Jam.Points == 1 && t.Most(row) <= int(lanes)*preloadElements {
		// Such a kernel waits for memory rather than moves it: it avoids barriers, and asks for everything at once.
		r.Preload = int(lanes) * preloadElements
	}
	if vector {
		t.shareVector(&r, t.Most(row))
	}
	return r
}

// columns has more lanes share each reduction, for as long as the GPU would be idle.
func (t *tiler) columns() Columns {
	row, _ := longestRow(t.Spec, t.axes, t.members)
	size, last := t.resolve(t.variant.Invocations), len(t.axes)-1
	// Runs along the reduction let neighbouring points of a window share their loads.
	c := Columns{Lanes: t.Int(1), Width: 1, Unroll: streamedElements / target.Vector, Jam: t.jam()}
	regular := !slices.ContainsFunc(analysis.Reductions(t.exprs()...), func(e *ir.Expr) bool { return !analysis.Regular(e.Ranges()) })
	if regular && c.Jam.Axis != last && (t.choice.Peeled || t.MultipleOf(t.axes[last].Hi, target.Vector)) && !hasWideTypes(t.nest) &&
		analysis.Size(t.exprs()...)*c.Jam.Points*target.Vector <= unrollSize {
		c.Width, c.Overlapped = target.Vector, t.choice.Peeled
	}
	if t.isCompact() {
		c.Unroll = 1
	} else if c.Overlapped {
		c.Unroll /= 2
	} else if t.nest.Pattern == analysis.Columns {
		c.Unroll /= c.Width
	}
	c.Unroll = cmp.Or(t.choice.Unroll, c.Unroll)
	// A long column loses more to the registers of a second pass than it gains at its end.
	c.Tail = t.nest.Pattern == analysis.Columns && !t.isCompact() && row != nil && t.Most(row) <= t.gpu.MaxPartials

	runs := t.Quo(t.Points(c.Jam.Others(t.axes)), t.Int(int64(c.Width)))
	switch {
	case !regular || row == nil || !row.OfDims() || !runs.OfDims():
	case t.choice.Lanes != 0:
		c.Lanes = t.Min(t.Int(int64(t.choice.Lanes)), size)
	default:
		most := t.Int(int64(t.gpu.LineLanes))
		if t.nest.Pattern != analysis.Sweep {
			most = t.Int(int64(usualInvocations / t.gpu.LineLanes))
		}
		most = t.Max(most, t.Quo(size, t.ceilPow2(runs)))
		want := t.ceilPow2(t.Quo(t.Int(int64(8*t.gpu.BusyLanes)), t.Max(runs, t.Int(1))))
		c.Lanes = t.Min(t.Min(want, most), t.Min(t.ceilPow2(t.Quo(row, t.Int(4))), size))
	}
	return c
}

func (t *tiler) jam() Jam {
	none := Jam{Axis: -1, Points: 1}
	if t.nest.HasInner() || t.choice.Kind == KindResident {
		return none
	}
	reductions, groups := analysis.Reductions(t.exprs()...), readsGroups(t.exprs())
	for axis, r := range slices.Backward(t.axes) {
		points, fixed := t.Fixed(t.axes[axis : axis+1])
		j := Jam{axis, points}
		if !fixed || points < 2 || points > maxJam || t.HasAtMost(j.Others(t.axes), t.gpu.LineLanes) {
			continue
		}
		// Most of the code for a group decodes it, and is not copied.
		copied := analysis.CostWhere(func(e *ir.Expr) bool { return !groups || e.Uses(r.Index) }, t.exprs()...)
		if copied.Nodes*points > unrollSize {
			continue
		}
		if slices.ContainsFunc(reductions, func(e *ir.Expr) bool { return sharesLoads(e, r.Index) }) {
			return j
		}
	}
	return none
}

// sharesLoads reports whether the reduction e has the same range and some of the same loads at each value of an index.
func sharesLoads(e *ir.Expr, index *ir.Var) bool {
	if !e.Uses(index) || slices.ContainsFunc(e.Bounds(), func(bound *ir.Expr) bool { return bound.Uses(index) }) {
		return false
	}
	return slices.ContainsFunc(analysis.Loads(e.Body(), e.Cond()), func(load *ir.Expr) bool { return load.UsesAny(e.Bound) && !load.Uses(index) })
}

// residentElements returns how much of a row a lane should hold: about 32 registers, if it loads or writes little else.
func (p *Planner) residentElements(c Choice) int {
	if c.Unroll != 0 {
		return c.Unroll
	}
	row, _ := longestRow(p.Spec, p.lead.Axes, p.lead.Members)
	inputs := slices.DeleteFunc(p.lead.Reads(), func(value *ir.Buffer) bool { return len(value.Shape) <= len(p.lead.Axes) })
	light := len(inputs) <= 1 && analysis.Size(p.lead.Exprs()...) < 100
	if length, fixed := row.Int(); !hasWideTypes(p.lead) && (light || fixed && length > target.MostInvocations*streamedElements) {
		return 2 * streamedElements
	}
	return streamedElements
}

// residentLanes returns how many lanes hold a row.
func (p *Planner) residentLanes(c Choice) *ir.Expr {
	row, _ := longestRow(p.Spec, p.lead.Axes, p.lead.Members)
	return p.ceilPow2(p.CeilQuo(row, p.Int(int64(p.residentElements(c)))))
}

// ceilPow2 returns the least power of two that is at least the host expression e.
func (p *Planner) ceilPow2(e *ir.Expr) *ir.Expr {
	return p.Host(plan.OpCeilPow2, p.Min(e, p.Int(math.MaxInt32/4)))
}

// byRows reports whether the lanes of a team should be neighbours.
func byRows(s *flow.Spec, nest *fuse.Nest) bool {
	return nest.HasInner() || slices.ContainsFunc(analysis.Reductions(nest.Exprs()...), func(e *ir.Expr) bool {
		return s.UntiledPattern(nest.Axes, e) >= analysis.Rows
	})
}

// longestRow returns the longest regular range that members run at each point of axes, or nil, and how many loops in turn run one.
func longestRow(s *flow.Spec, axes []ir.Range, members []*flow.Node) (length *ir.Expr, passes int) {
	consider := func(ranges []ir.Range) {
		if points := s.Points(ranges); length == nil || s.Most(points) > s.Most(length) {
			length = points
		}
	}
	indexes, depths := ir.Indexes(axes), map[*ir.Expr]int{}
	var depth func(e *ir.Expr) int
	depth = func(e *ir.Expr) int {
		d, seen := depths[e]
		if seen || e.Has&ir.HasReduce == 0 {
			return d
		}
		for _, arg := range e.Args {
			d = max(d, depth(arg))
		}
		if e.Op == ir.OpReduce && len(e.Free) > 0 && analysis.Regular(e.Ranges()) &&
			!slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !slices.Contains(indexes, v) }) {
			consider(e.Ranges())
			d++
		}
		depths[e] = d
		return d
	}
	for _, member := range members {
		inner := 0
		if len(member.Axes) > len(axes) {
			inner = 1
			consider(member.Axes[len(axes):])
		}
		for _, e := range member.Exprs() {
			passes = max(passes, depth(e)+inner)
		}
	}
	return length, passes
}

// averageLength estimates the mean length of the ranges that vary from point to point.
func (p *Planner) averageLength(axes []ir.Range, exprs []*ir.Expr) *ir.Expr {
	for _, e := range analysis.Reductions(exprs...) {
		if p.UntiledPattern(axes, e) != analysis.Segments || !analysis.Storable(axes) {
			continue
		}
		for _, load := range analysis.Loads(e.Body(), e.Cond()) {
			axis := slices.Index(load.Args, p.Var(e.Bound[0]))
			if axis < 0 {
				continue
			}
			// Bounds that are data divide the axis among the points that read it. Of a triangle, or of its own row, a point takes half.
			r := e.Ranges()[0]
			sharing := slices.DeleteFunc(slices.Clone(axes), func(a ir.Range) bool {
				return load.Uses(a.Index) || !r.Lo.Uses(a.Index) && !r.Hi.Uses(a.Index)
			})
			if (r.Lo.Has|r.Hi.Has)&ir.HasLoad != 0 && len(sharing) > 0 {
				return p.Quo(load.Buffer.Shape[axis], p.Max(p.Product(ir.Extents(sharing)...), p.Int(1)))
			}
			return p.Quo(load.Buffer.Shape[axis], p.Int(2))
		}
	}
	return p.Int(int64(4 * p.gpu.LineLanes))
}
