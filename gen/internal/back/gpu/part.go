package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

// residentGroups bounds the workgroups of a part that has work to do once in each: about what a large GPU holds at a time.
const residentGroups = 1024

// A part is one nest's share of a variant: the workgroups from first on.
type part struct {
	*variant
	nest *fuse.Nest
	lead bool
	// axes and members are the nest's, with what the variant knows of dims.
	axes    []ir.Range
	members []*flow.Node
	// holes are variables that stand in the members for what a schedule computes in its own way.
	holes []*ir.Var
	tiling
	first, groups *ir.Expr
	// solo leaves all points to one invocation, for a device without the atomics that they need.
	solo  bool
	sinks map[*flow.Node]*sink
	tally tally
	// teamTrips is the length up to which each team runs a uniform reduction for itself.
	teamTrips int
}

// A tiling divides a nest's points into count tiles. One workgroup visits each.
type tiling struct {
	count *ir.Expr
	visit func(tile *ir.Expr)
}

func (v *variant) newPart(nest *fuse.Nest, lead bool) *part {
	p := &part{variant: v, nest: nest, lead: lead, axes: v.resolveRanges(nest.Axes), sinks: map[*flow.Node]*sink{}}
	for _, source := range nest.Members {
		member := *source
		member.Rewrite(v.Resolve)
		member.Axes = v.resolveRanges(member.Axes)
		p.members = append(p.members, &member)
		p.solo = p.solo || fuse.ScattersWide(source) && v.features&plan.AtomicInt64 == 0
	}
	p.planSinks()
	if schedule := v.choice.tiling; lead && schedule != nil {
		p.tiling = schedule(p)
	} else {
		p.tiling = p.teams()
	}
	switch total := nest.Total(); {
	case total != nil:
		p.groups = v.Resolve(total.Out.Shape[0])
	case p.solo:
		p.groups = v.Int(1)
	case !p.count.OfDims():
		p.groups = v.Int(int64(max(min(v.Target.Most(p.count), residentGroups), 1)))
	case len(p.sinks) > 0 || len(p.uniform()) > 0:
		p.groups = v.Min(p.count, v.Int(int64(residentGroups)))
	default:
		p.groups = p.count
	}
	return p
}

func (v *variant) resolveRanges(ranges []ir.Range) []ir.Range {
	resolved := slices.Clone(ranges)
	for i, r := range resolved {
		resolved[i].Hi = v.Resolve(r.Hi)
	}
	return resolved
}

func (p *part) exprs() []*ir.Expr {
	var exprs []*ir.Expr
	for _, member := range p.members {
		exprs = append(exprs, member.Exprs()...)
	}
	return exprs
}

// conditioned returns what members evaluate, each under its condition if it has a loop that might be long.
func (p *part) conditioned(members ...*flow.Node) (exprs []*ir.Expr) {
	for _, member := range members {
		exprs = append(exprs, p.Guarded(p.Bool(true), member.Cond, member.Exprs()[1:]...)...)
	}
	return exprs
}

// uniform returns the reductions that have one value for all points.
func (p *part) uniform() []*ir.Expr {
	var found []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce && len(e.Free) == 0 && p.Tame(e) && p.Target.Trips(e) > p.teamTrips {
			found = append(found, e)
		}
		return e.Has&ir.HasReduce != 0
	}, p.exprs()...)
	return found
}

// punch replaces each of exprs in the members with a new hole.
func (p *part) punch(exprs ...*ir.Expr) {
	images := map[*ir.Expr]*ir.Expr{}
	for _, e := range exprs {
		hole := p.NewVar("hole", e.Type)
		p.holes, images[e] = append(p.holes, hole), p.Var(hole)
	}
	replace := p.Replacer(images)
	for _, member := range p.members {
		member.Rewrite(replace.Rewrite)
	}
}

// run emits all that one of the part's workgroups does.
func (p *part) run(group *ir.Expr) {
	if p.Prepare(p.uniform(), p.workgroup()); len(p.axes) == 0 {
		p.Prepared(p.conditioned(p.members...), p.workgroup(), func() { p.visitTiles(group) })
	} else {
		p.visitTiles(group)
	}
}

func (p *part) visitTiles(group *ir.Expr) {
	p.openSinks()
	visit := func(tile *ir.Expr) {
		p.Assume(append(ir.Extents(p.axes), p.size), func() { p.visit(tile) })
		if flush := p.flusher(p.members); flush != nil && (p.solo || p.groups != p.count) {
			flush()
		}
	}
	switch {
	case p.solo:
		p.If(p.And(p.Eq(group, p.Int(0)), p.Eq(p.invocation, p.Int(0))), func() { p.For("tile", p.Upto(p.count), visit) })
	case p.groups == p.count:
		visit(group)
	default:
		most := p.Target.Most(p.count)/max(p.Target.Most(p.groups), 1) + 1
		p.For("tile", lower.Span{Lo: group, Hi: p.count, Step: p.groups, Most: most}, visit)
	}
	p.closeSinks(group)
}

// A site is a point of a nest that an invocation visits, if valid holds.
type site struct {
	coords []*ir.Expr
	valid  *ir.Expr
	// fills has a value for each hole.
	fills []*ir.Expr
}

// sites returns the sites at flat positions in ranges.
func (p *part) sites(points []lower.Point, ranges []ir.Range) []site {
	sites := make([]site, len(points))
	for i, point := range points {
		sites[i] = site{coords: p.Unflatten(point.Index, ir.Extents(ranges)), valid: point.Valid}
	}
	return sites
}

// at returns e at a site of the nest's axes.
func (p *part) at(s site, e *ir.Expr) *ir.Expr { return p.At(p.axes, s.coords).Apply(e) }

// run4 returns the points of a run of Vector neighbours below extent: under one test if the extent is a multiple of it.
func (p *part) run4(name string, run, extent *ir.Expr) []lower.Point {
	if p.MultipleOf(extent, lower.Vector) {
		run, valid := p.Below(name, run, p.Quo(extent, p.Int(lower.Vector)))
		return p.Run(run, valid, lower.Vector)
	}
	points := p.Run(run, nil, lower.Vector)
	for c, point := range points {
		points[c].Index, points[c].Valid = p.Below(name, point.Index, extent)
	}
	return points
}
