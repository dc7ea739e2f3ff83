package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// serial has one invocation visit all points. It takes several in each pass if it can, to spare lavapipe's budget of passes.
func (p *nestEmitter) serial(t schedule.Serial) tiling {
	p.solo = true
	if p.Nest.Pattern != analysis.Map || p.Nest.HasInner() {
		return tiling{p.Points(p.axes), func(tile *ir.Expr) {
			p.row(instance{coords: p.Unflatten(p.position(tile), ir.Extents(p.axes)), valid: p.Bool(true)}, p.Alone())
		}}
	}
	unroll := t.Unroll
	return tiling{p.CeilQuo(p.Points(p.axes), p.Int(int64(unroll))), func(tile *ir.Expr) {
		points := make([]lower.Point, unroll)
		for u := range points {
			points[u].Index, points[u].Valid = p.below(p.Plus(p.Times(tile, unroll), u), 1)
		}
		p.emit(p.members, p.axes, p.instances(points, p.axes))
	}}
}

// position names a flat position that is inside the nest.
func (p *nestEmitter) position(flat *ir.Expr) *ir.Expr {
	return p.Ranged("point", flat, p.Int(0), p.Product(ir.Extents(p.axes)...), p.Bool(true))
}

// below names a flat position in runs of width points, and returns whether it is inside the nest.
func (p *nestEmitter) below(flat *ir.Expr, width int) (run, valid *ir.Expr) {
	return p.Below("point", flat, p.runs(width))
}

// runs returns the number of whole runs of width points in a nest that is not empty.
func (p *nestEmitter) runs(width int) *ir.Expr {
	return p.Quo(p.Product(ir.Extents(p.axes)...), p.Int(int64(width)))
}

// rows gives each point a team of neighbouring lanes.
func (p *nestEmitter) rows(r schedule.Rows) tiling {
	team := lower.Team{
		Lanes: p.Constant("lanes", r.Lanes), Stride: p.Int(1), Vector: r.Vector, Unroll: r.Unroll,
		Resident: r.Resident, Masked: r.Masked, Rolled: r.Rolled, Tail: r.Tail,
	}
	if r.Resident != nil && r.Resident.Op != ir.OpConst {
		used := p.CeilQuo(r.Resident, p.Times(team.Lanes, team.Vector))
		if r.Peel.Start != nil {
			used = p.Max(p.CeilQuo(p.Quo(r.Resident, p.Int(target.Vector)), team.Lanes), p.Int(1))
		}
		team.Used = p.Constant("used", used)
	}
	p.teamTrips, p.wideRuns, p.storesBackward = r.Preload, r.Vector == target.WideRun, r.Backward
	teams := p.Constant("teams", p.Quo(p.size, team.Lanes))
	if r.Twins != 0 {
		return p.twins(r, team, teams)
	} else if r.Jam.Panel(p.axes) > 1 {
		return p.panels(r.Jam, team, teams)
	}
	return tiling{p.CeilQuo(p.Points(r.Jam.Others(p.axes)), teams), func(tile *ir.Expr) {
		team.Lane = p.Rest(p.invocation, team.Lanes)
		instances := p.jammed(r.Jam, p.Add(p.Mul(tile, teams), p.Quo(p.invocation, team.Lanes)), 1)
		if r.Peel.Start != nil {
			team.Peeled = p.peeledRow(r.Peel, p.axes, instances[0].coords)
		}
		if len(instances) > 1 {
			p.together(instances, team)
		} else {
			p.row(instances[0], team)
		}
	}}
}

// panels gives each of a workgroup's teams the points of a panel. The last panel repeats the last row where it has too few,
// so that no load needs a test of its own.
func (p *nestEmitter) panels(j schedule.Jam, team lower.Team, teams *ir.Expr) tiling {
	height, extents := j.Panel(p.axes), ir.Extents(j.Others(p.axes))
	last, rows := len(extents)-1, extents[len(extents)-1]
	j.Points, extents[last] = j.Points/height, p.CeilQuo(rows, p.Int(int64(height)))
	return tiling{p.CeilQuo(p.Product(extents...), teams), func(tile *ir.Expr) {
		team.Lane = p.Rest(p.invocation, team.Lanes)
		panel, valid := p.Below("panel", p.Add(p.Mul(tile, teams), p.Quo(p.invocation, team.Lanes)), p.Product(extents...))
		instances := make([]instance, height)
		for i := range instances {
			coords := p.Unflatten(panel, extents)
			first := p.Times(coords[last], height)
			coords[last] = p.Plus(first, i)
			inside := p.Less(p.Int(int64(i)), p.Sub(rows, first))
			if !inside.IsBool(true) {
				coords[last] = p.Ranged("row", p.Select(inside, coords[last], p.Plus(rows, -1)), p.Int(0), rows, p.Bool(true))
			}
			instances[i] = instance{coords: coords, valid: p.And(valid, inside)}
		}
		p.together(p.withJam(j, instances), team)
	}}
}

// row has a team do all the work at one point: its reductions, then the inner loops, then the point's own results.
func (p *nestEmitter) row(s instance, team lower.Team) {
	at := p.At(p.axes, s.coords)
	var shapes [][]*flow.Node
	var exprs []*ir.Expr
	for _, source := range p.members {
		member := *source
		member.Rewrite(at.Apply)
		member.Axes, exprs = member.Axes[len(p.axes):], append(exprs, p.Conditioned(&member)...)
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
func (p *nestEmitter) finishRow(members []*flow.Node, s instance, team lower.Team) {
	inner := members[0].Axes
	if len(inner) == 0 {
		p.emit(members, p.axes, []instance{{coords: s.coords, valid: p.And(s.valid, p.Eq(team.Lane, p.Int(0)))}})
		return
	}
	team.Rolled, team.Backward = false, p.storesBackward // for the stores
	p.Traverse(p.Points(inner), team, func(points []lower.Point) {
		instances := p.instances(points, inner)
		for i := range instances {
			instances[i].valid = p.And(s.valid, instances[i].valid)
		}
		p.emit(members, inner, instances)
	}, p.flusher(members))
}

// columns gives neighbouring points to neighbouring invocations.
func (p *nestEmitter) columns(c schedule.Columns) tiling {
	team := lower.Team{Lanes: p.Constant("lanes", c.Lanes), Vector: target.Vector, Unroll: c.Unroll, Rolled: true, Tail: c.Tail}
	runs := p.Quo(p.Points(c.Jam.Others(p.axes)), p.Int(int64(c.Width)))
	if c.Overlapped {
		runs = p.Points(p.overlapped(c.Jam))
	}
	teams := p.Constant("teams", p.Quo(p.size, team.Lanes))
	return tiling{p.CeilQuo(runs, teams), func(tile *ir.Expr) {
		team.Lane, team.Stride = p.Quo(p.invocation, teams), teams
		if run := p.Add(p.Mul(tile, teams), p.Rest(p.invocation, teams)); c.Overlapped {
			p.together(p.withJam(c.Jam, p.overlappedRun(c.Jam, run)), team)
		} else {
			p.together(p.jammed(c.Jam, run, c.Width), team)
		}
	}}
}

// jammed returns the instances of the flat'th run of width points along the jam's other axes, for each point of its own.
func (p *nestEmitter) jammed(j schedule.Jam, flat *ir.Expr, width int) []instance {
	others := j.Others(p.axes)
	run, valid := p.Below("point", flat, p.Quo(p.Product(ir.Extents(others)...), p.Int(int64(width))))
	return p.withJam(j, p.instances(p.Run(run, valid, width), others))
}

// withJam returns instances of the jam's other axes at each point of its own.
func (p *nestEmitter) withJam(j schedule.Jam, others []instance) (instances []instance) {
	for point := range j.Points {
		for _, s := range others {
			if j.Axis >= 0 {
				s.coords = slices.Insert(slices.Clone(s.coords), j.Axis, p.Int(int64(point)))
			}
			instances = append(instances, s)
		}
	}
	return instances
}

// together has a team run the reductions of all its instances in one loop. Its first lane writes the results.
func (p *nestEmitter) together(instances []instance, team lower.Team) {
	var exprs []*ir.Expr
	atEach := p.Conditioned(p.members...)
	for i, s := range instances {
		exprs = append(exprs, p.At(p.axes, s.coords).All(atEach)...)
		instances[i].valid = p.And(s.valid, p.Eq(team.Lane, p.Int(0)))
	}
	if p.teamTrips > 0 {
		p.Preload(exprs, team)
	}
	p.Prepared(exprs, team, func() { p.emit(p.members, p.axes, instances) })
}
