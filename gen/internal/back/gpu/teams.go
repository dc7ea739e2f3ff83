package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
)

const (
	// busyLanes is the number of invocations from which a GPU hides its latency.
	busyLanes = 1 << 15
	// lineLanes is the number of neighbouring invocations whose scalar accesses fill a cache line.
	lineLanes = 32
	// unrollSize bounds the expression nodes of all the points that an invocation takes at once.
	unrollSize = 2400
	// compensatedSize is what a compensated addition counts as among those. Drivers inline it, loops and all.
	compensatedSize = 60
	// streamedElements is how much of a row a lane has in flight at a time.
	streamedElements = 16
	// preloadElements is the part of a row up to which a lane can load all that it will need at the start.
	preloadElements = 8
	// tinyNest is the number of points up to which each gets its own invocation.
	tinyNest = 1 << 12
)

// teams is the general tiling. Each point of the nest goes to one invocation, or to a team whose lanes share its
// reductions and inner loops: neighbours for a row, or invocations a stride apart for a column.
func (p *part) teams() tiling {
	s := p.Target.Spec
	switch {
	case p.solo:
		return p.serial()
	case byRows(s, p.nest):
		return p.rows()
	case p.nest.Pattern != flow.NoPattern:
		return p.columns()
	}
	return p.maps()
}

// serial has one invocation visit all points. It takes several in each pass if it can, to spare lavapipe's budget of passes.
func (p *part) serial() tiling {
	if p.nest.Pattern != flow.NoPattern || p.nest.HasInner() {
		return tiling{p.Points(p.axes), func(tile *ir.Expr) {
			p.row(site{coords: p.Unflatten(p.position(tile), ir.Extents(p.axes)), valid: p.Bool(true)}, p.Alone())
		}}
	}
	unroll := min(max(unrollSize/flow.Size(p.exprs()...), 1), streamedElements)
	return tiling{p.CeilQuo(p.Points(p.axes), p.Int(int64(unroll))), func(tile *ir.Expr) {
		points := make([]lower.Point, unroll)
		for u := range points {
			points[u].Index, points[u].Valid = p.below(p.Plus(p.Times(tile, unroll), u), 1)
		}
		p.emit(p.members, p.axes, p.sites(points, p.axes))
	}}
}

// position names a flat position that is inside the nest.
func (p *part) position(flat *ir.Expr) *ir.Expr {
	return p.Within("point", flat, p.Int(0), p.Product(ir.Extents(p.axes)...), p.Bool(true))
}

// below names a flat position in runs of width points, and returns whether it is inside the nest.
func (p *part) below(flat *ir.Expr, width int) (run, valid *ir.Expr) {
	return p.Below("point", flat, p.runs(width))
}

// runs returns the number of whole runs of width points in a nest that is not empty.
func (p *part) runs(width int) *ir.Expr {
	return p.Quo(p.Product(ir.Extents(p.axes)...), p.Int(int64(width)))
}

// byRows reports whether the lanes of a team should be neighbours.
func byRows(s *flow.Spec, nest *fuse.Nest) bool {
	return nest.HasInner() || slices.ContainsFunc(flow.Reductions(nest.Exprs()...), func(e *ir.Expr) bool {
		return s.Walk(nest.Axes, e) >= flow.Rows
	})
}

// flat reports whether the accesses that use all axes follow the order of the points, so that runs of them need not end with a row.
func flat(s *flow.Spec, axes []ir.Range, members []*flow.Node) bool {
	own := s.Flatten(s.Vars(axes), ir.Extents(axes))
	follows := func(buffer *ir.Buffer, subs []*ir.Expr) bool { return s.Flatten(subs, buffer.Shape) == own }
	return !slices.ContainsFunc(members, func(m *flow.Node) bool {
		return m.Kind == flow.Define && !follows(m.Out, m.Subs) || slices.ContainsFunc(flow.Loads(m.Exprs()...), func(load *ir.Expr) bool {
			direct := !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Has&ir.HasLoad != 0 })
			return direct && len(load.Free) >= len(axes) && !follows(load.Buffer, load.Args)
		})
	})
}

// maps gives each invocation a few runs of neighbouring points.
func (p *part) maps() tiling {
	s, size := p.Target.Spec, flow.Size(p.exprs()...)
	width, unroll := 1, 2
	if p.Target.Terse && len(p.members) > lower.Vector {
		unroll = 1
	} else if len(p.sinks) > 0 {
		unroll = 4
	}
	loops := slices.ContainsFunc(p.exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasLoop != 0 })
	packed := slices.ContainsFunc(p.members, func(m *flow.Node) bool { return m.Kind == flow.Define && m.Out.Type.Size() < 4 })
	switch last := len(p.axes) - 1; {
	case last < 0 || loops || s.Within(p.nest.Axes, tinyNest):
		unroll = 1
	case size*lower.Vector <= 2*unrollSize && !hasWideTypes(p.nest) &&
		(last == 0 || packed || p.MultipleOf(p.axes[last].Hi, lower.Vector) || flat(s, p.nest.Axes, p.nest.Members)):
		width = lower.Vector
	default:
		unroll = 8
	}
	for _, member := range p.members {
		if member.Compensated {
			size += compensatedSize
		}
	}
	// The nests of a kernel share its budget.
	size *= len(p.Target.Dispatch.Nests)
	for unroll > 1 && (size*width*unroll > unrollSize || s.Within(p.nest.Axes, busyLanes*width*unroll)) {
		unroll /= 2
	}
	count := p.Points(p.axes)
	tiles := p.CeilQuo(count, p.Times(p.size, width*unroll))
	// A later stage starts where the one before ended, with data that is still in the cache.
	backward := p.Target.Dispatch.Stage%2 == 1 && !slices.ContainsFunc(p.members, func(m *flow.Node) bool { return m.Winners != nil })
	return tiling{tiles, func(tile *ir.Expr) {
		if backward {
			tile = p.Within("tile", p.Sub(p.Plus(tiles, -1), tile), p.Int(0), tiles, p.Bool(true))
		}
		// Drivers move a load into the branch that uses it, so many are in flight only in code without tests.
		whole := p.Bool(false)
		if unroll > 2 {
			whole = p.Less(tile, p.Quo(count, p.Times(p.size, width*unroll)))
		}
		p.IfElse(whole, func() { p.mapTile(tile, width, unroll, true) }, func() {
			p.mapTile(tile, width, unroll, false)
			left := p.Rest(count, p.Int(int64(width)))
			p.If(p.And(p.Less(p.Int(0), left), p.Eq(tile, p.Plus(tiles, -1))), func() {
				p.For("left", lower.Span{Lo: p.invocation, Hi: left, Step: p.size, Most: width}, func(i *ir.Expr) {
					point := lower.Point{Index: p.position(p.Add(p.Sub(count, left), i)), Valid: p.Bool(true)}
					p.emit(p.members, p.axes, p.sites([]lower.Point{point}, p.axes))
				})
			})
		})
	}}
}

// mapTile visits the whole runs of a tile. If whole, all of them are inside the nest.
func (p *part) mapTile(tile *ir.Expr, width, unroll int, whole bool) {
	var points []lower.Point
	for u := range unroll {
		run, valid := p.Add(p.Mul(p.Plus(p.Times(tile, unroll), u), p.size), p.invocation), p.Bool(true)
		if runs := p.runs(width); whole && !p.Less(run, runs).IsBool(true) {
			run = p.Within("point", run, p.Int(0), runs, valid)
		} else {
			run, valid = p.below(run, width)
		}
		points = append(points, p.Run(run, valid, width)...)
	}
	p.emit(p.members, p.axes, p.sites(points, p.axes))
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
		if e.Op == ir.OpReduce && len(e.Free) > 0 && flow.Regular(e.Ranges()) &&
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

// rows gives each point a team of neighbouring lanes.
func (p *part) rows() tiling {
	s := p.Target.Spec
	team := lower.Team{Stride: p.Int(1), Vector: 1, Unroll: 4}
	row, _ := longestRow(s, p.axes, p.members)
	lanes, j := p.size, p.jam()
	switch {
	case p.nest.Pattern == flow.Segments && !p.nest.HasInner():
		team.Masked, lanes = true, p.Max(ceilPow2(s, p.Quo(averageLength(s, p.axes, p.exprs()), p.Int(4))), p.Int(4))
	case row != nil && row.OfDims():
		if p.MultipleOf(row, lower.Vector) && !hasWideTypes(p.nest) {
			team.Vector = lower.Vector
		}
		elements := streamedElements
		if p.lead && p.resident > 0 {
			team.Resident, elements = row, p.resident
		}
		team.Unroll, lanes = elements/team.Vector, ceilPow2(s, p.CeilQuo(row, p.Int(int64(elements))))
		// A short row still fills cache lines, and a few rows still fill the GPU.
		want := p.Int(int64(lineLanes / team.Vector))
		if rows := p.Points(j.others); rows.OfDims() {
			want = p.Max(want, ceilPow2(s, p.Quo(p.Int(busyLanes), p.Max(rows, p.Int(1)))))
		}
		if s.Most(row) > lower.Vector {
			lanes = p.Max(lanes, p.Min(want, ceilPow2(s, p.Quo(row, p.Int(int64(team.Vector))))))
		}
	}
	team.Unroll = max(team.Unroll/j.points, 1)
	team.Lanes = p.Constant("lanes", p.Min(lanes, p.size))
	if team.Resident != nil && row.Op != ir.OpConst {
		team.Used = p.Constant("used", p.CeilQuo(row, p.Times(team.Lanes, team.Vector)))
	}
	if count, fixed := team.Lanes.Int(); fixed && row != nil && j.points == 1 && s.Most(row) <= int(count)*preloadElements {
		// Such a kernel waits for memory rather than moves it: it avoids barriers, and asks for everything at once.
		p.teamTrips = int(count) * preloadElements
	}
	teams := p.Constant("teams", p.Quo(p.size, team.Lanes))
	return tiling{p.CeilQuo(p.Points(j.others), teams), func(tile *ir.Expr) {
		team.Lane = p.Rest(p.invocation, team.Lanes)
		sites := p.jammed(j, p.Add(p.Mul(tile, teams), p.Quo(p.invocation, team.Lanes)), 1)
		if len(sites) > 1 {
			p.together(sites, team)
		} else {
			p.row(sites[0], team)
		}
	}}
}

// row has a team do all the work at one point: its reductions, then the inner loops, then the point's own results.
func (p *part) row(s site, team lower.Team) {
	at := p.At(p.axes, s.coords)
	var shapes [][]*flow.Node
	var exprs []*ir.Expr
	for _, source := range p.members {
		member := *source
		member.Rewrite(at.Apply)
		member.Axes, exprs = member.Axes[len(p.axes):], append(exprs, p.conditioned(&member)...)
		if p.sinks[source] != nil {
			p.sinks[&member] = p.sinks[source]
		}
		if i := slices.IndexFunc(shapes, func(same []*flow.Node) bool { return slices.Equal(same[0].Axes, member.Axes) }); i >= 0 {
			shapes[i] = append(shapes[i], &member)
		} else {
			shapes = append(shapes, []*flow.Node{&member})
		}
	}
	if p.teamTrips > 0 {
		p.Preload(exprs, team)
	}
	p.Prepared(exprs, team, func() {
		for _, members := range shapes {
			p.finishRow(members, s, team)
		}
	})
}

// finishRow writes the members of a row that have the same inner axes.
func (p *part) finishRow(members []*flow.Node, s site, team lower.Team) {
	inner := members[0].Axes
	if len(inner) == 0 {
		p.emit(members, p.axes, []site{{coords: s.coords, valid: p.And(s.valid, p.Eq(team.Lane, p.Int(0)))}})
		return
	}
	p.Sweep(p.Points(inner), team, func(points []lower.Point) {
		sites := p.sites(points, inner)
		for i := range sites {
			sites[i].valid = p.And(s.valid, sites[i].valid)
		}
		p.emit(members, inner, sites)
	}, p.flusher(members))
}

// columns gives neighbouring points to neighbouring invocations. While that leaves the GPU idle, more lanes share each reduction.
func (p *part) columns() tiling {
	s, j, width := p.Target.Spec, p.jam(), 1
	row, _ := longestRow(s, p.axes, p.members)
	regular := !slices.ContainsFunc(flow.Reductions(p.exprs()...), func(e *ir.Expr) bool { return !flow.Regular(e.Ranges()) })
	if regular && j.axis != len(p.axes)-1 && p.MultipleOf(p.axes[len(p.axes)-1].Hi, lower.Vector) && !hasWideTypes(p.nest) &&
		flow.Size(p.exprs()...)*j.points*lower.Vector <= unrollSize {
		width = lower.Vector
	}
	runs := p.Quo(p.Points(j.others), p.Int(int64(width)))
	// Runs along the reduction let neighbouring points of a window share their loads.
	team := lower.Team{Lanes: p.Int(1), Vector: lower.Vector, Unroll: streamedElements / lower.Vector}
	if p.nest.Pattern == flow.Columns {
		team.Unroll /= width
	}
	if regular && row != nil && row.OfDims() && runs.OfDims() {
		most := p.Int(lineLanes)
		if p.nest.Pattern != flow.Sweep {
			most = p.Int(usualInvocations / lineLanes)
		}
		most = p.Max(most, p.Quo(p.size, ceilPow2(s, runs)))
		want := ceilPow2(s, p.Quo(p.Int(8*busyLanes), p.Max(runs, p.Int(1))))
		team.Lanes = p.Constant("lanes", p.Min(p.Min(want, most), p.Min(ceilPow2(s, p.Quo(row, p.Int(4))), p.size)))
	}
	teams := p.Constant("teams", p.Quo(p.size, team.Lanes))
	return tiling{p.CeilQuo(runs, teams), func(tile *ir.Expr) {
		team.Lane, team.Stride = p.Quo(p.invocation, teams), teams
		p.together(p.jammed(j, p.Add(p.Mul(tile, teams), p.Rest(p.invocation, teams)), width), team)
	}}
}
