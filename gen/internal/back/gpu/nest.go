package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
)

// A nestEmitter writes one nest's share of a variant: the workgroups from first on.
type nestEmitter struct {
	*emitter
	schedule.Part
	// axes and members are the nest's, with what the variant knows of dims.
	axes    []ir.Range
	members []*flow.Node
	// placeholders are variables that stand in the members for what a tiling computes in its own way.
	placeholders []*ir.Var
	// operands has what a tiling along rows evaluates in place of the first member.
	operands []*ir.Expr
	tiling
	first, groups *ir.Expr
	// solo leaves all points to one invocation.
	solo bool
	// accumulators and privates have the sinks, by the value that their member makes.
	accumulators map[*ir.Buffer]*lower.Accumulator
	privates     map[*ir.Buffer]*private
	// streaks has those of the members whose sinks coalesce.
	streaks map[*ir.Buffer]*streak
	// waiting has the registers that take the values of members in place of memory, from the index waitingAt on.
	waiting   map[*ir.Buffer]*kir.Memory
	waitingAt *ir.Expr
	// planes are those of the tally.
	planes []*lower.Cell
	// teamTrips is the length up to which each team runs a uniform reduction for itself.
	teamTrips int
	// wideRuns says that the tiling takes target.WideRun neighbours at a time.
	wideRuns bool
	// storesBackward is schedule.Rows.Backward.
	storesBackward bool
}

// A tiling divides a nest's points into count tiles. One workgroup visits each.
type tiling struct {
	count *ir.Expr
	visit func(tile *ir.Expr)
}

func (e *emitter) newNestEmitter(scheduled schedule.Part) *nestEmitter {
	p := &nestEmitter{
		emitter: e, Part: scheduled,
		accumulators: map[*ir.Buffer]*lower.Accumulator{}, privates: map[*ir.Buffer]*private{}, waiting: map[*ir.Buffer]*kir.Memory{},
		streaks: map[*ir.Buffer]*streak{},
	}
	p.axes, p.members = scheduled.Nest.Rewritten(e.Resolve)
	if scheduled.OnePass {
		online := e.Replacer(e.OnePass(p.exprs()...))
		for _, member := range p.members {
			member.Rewrite(online.Rewrite)
		}
	}
	if p.tiling = p.tile(); p.Nest.Along() != nil && e.Kernel.Allows == 0 {
		// The least of devices may have no shared memory left for a reduction of the workgroup.
		p.teamTrips = math.MaxInt32
	}
	switch total := p.Nest.Total(); {
	case total != nil:
		p.groups = e.Resolve(total.Out.Shape[0])
	case p.solo:
		p.groups = e.Int(1)
	case !p.count.OfDims():
		p.groups = e.Int(int64(max(min(e.Target.Most(p.count), p.MaxGroups), 1)))
	case slices.ContainsFunc(p.Sinks, schedule.Sink.Collects) || len(p.uniform()) > 0:
		p.groups = e.Min(p.count, e.Int(int64(p.MaxGroups)))
	default:
		p.groups = p.count
	}
	return p
}

func (p *nestEmitter) tile() tiling {
	switch t := p.Tiling.(type) {
	case schedule.Map:
		return p.maps(t)
	case schedule.Rows:
		return p.rows(t)
	case schedule.Columns:
		return p.columns(t)
	case schedule.Staged:
		return p.staged(t)
	case schedule.Short:
		return p.shortSegments(t)
	case schedule.Scan:
		return p.scan(t)
	case schedule.Transpose:
		return p.transpose(t)
	case schedule.Contraction:
		return p.contraction(t)
	case schedule.Matrices:
		return p.matrices(t)
	case schedule.FragmentAttention:
		return p.attentionTiles(t.Height, t.Width, func(a *attender) { a.inFragments(t.MatrixAttention) })
	case schedule.MatrixAttention:
		return p.attentionTiles(t.Height, t.Width, func(a *attender) { a.onMatrices(t) })
	case schedule.FragmentMix:
		return p.attentionTiles(t.Height, t.Width, func(a *attender) { a.mixInFragments(t.MatrixMix) })
	case schedule.MatrixMix:
		return p.attentionTiles(t.Height, t.Width, func(a *attender) { a.mixOnMatrices(t) })
	case schedule.AttentionTiles:
		return p.attention(t)
	case schedule.Decode:
		return p.decode(t)
	case schedule.Pairs:
		return p.pairs(t)
	case schedule.Nested:
		return p.nested(t)
	case schedule.NestedMatrices:
		return p.nestedMatrices(t)
	case schedule.March:
		return p.march(t)
	case schedule.Sequence:
		return p.sequence(t)
	case schedule.Affine:
		return p.affine(t)
	case schedule.Network:
		return p.sortRows(t)
	case schedule.Histogram:
		return p.histogram()
	case schedule.Radix:
		return p.radix(t)
	case schedule.Selection:
		return p.selection(t)
	case schedule.Stockham:
		return p.stockham(t)
	case schedule.Serial:
		return p.serial(t)
	}
	panic("gpu: no emitter for " + p.Tiling.String())
}

func (p *nestEmitter) exprs() []*ir.Expr { return flow.Exprs(p.members) }

// uniform returns the reductions that have one value for all points.
func (p *nestEmitter) uniform() []*ir.Expr {
	var found []*ir.Expr
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce && len(e.Free) == 0 && p.Speculatable(e) && p.Target.Trips(e) > p.teamTrips {
			found = append(found, e)
		}
		return e.Has&ir.HasReduce != 0
	}, append(p.exprs(), p.operands...)...)
	return found
}

// setAside replaces each of exprs in the members with a new placeholder.
func (p *nestEmitter) setAside(exprs ...*ir.Expr) {
	images := map[*ir.Expr]*ir.Expr{}
	for _, e := range exprs {
		placeholder := p.NewVar("placeholder", e.Type)
		p.placeholders, images[e] = append(p.placeholders, placeholder), p.Var(placeholder)
	}
	replace := p.Replacer(images)
	for _, member := range p.members {
		member.Rewrite(replace.Rewrite)
	}
}

// run emits all that one of the nest's workgroups does.
func (p *nestEmitter) run(group *ir.Expr) {
	p.Builder.Skips, p.WideRuns = p.SkipsGuarded, p.wideRuns
	if p.Prepare(p.uniform(), p.workgroup()); len(p.axes) == 0 {
		p.Prepared(p.Conditioned(p.members...), p.workgroup(), func() { p.visitTiles(group) })
	} else {
		p.visitTiles(group)
	}
}

func (p *nestEmitter) visitTiles(group *ir.Expr) {
	p.openSinks()
	visit := func(tile *ir.Expr) {
		p.Assume(append(ir.Extents(p.axes), p.size), func() { p.visit(tile) })
		if flush := p.flusher(p.members); flush != nil && (p.solo || p.groups != p.count) {
			flush()
		}
		p.drain(tile)
	}
	switch {
	case p.solo:
		p.If(p.And(p.Eq(group, p.Int(0)), p.Eq(p.invocation, p.Int(0))), func() { p.For("tile", p.Upto(p.count), visit) })
	case p.groups == p.count:
		visit(group)
	default:
		most := p.Target.Most(p.count)/max(p.Target.Most(p.groups), 1) + 1
		tiles := lower.Span{Lo: group, Hi: p.count, Step: p.groups, Most: most}
		if _, alone := p.Tiling.(schedule.Map); alone {
			// Its tiles have no barriers, so each invocation may stop when it likes.
			tiles.Until = p.MembersSettled(p.members, p.accumulators)
		}
		p.For("tile", tiles, visit)
	}
	p.closeSinks(group)
}

// An instance is a point of a nest that an invocation visits, if valid holds.
type instance struct {
	coords []*ir.Expr
	valid  *ir.Expr
	// fills has a value for each placeholder.
	fills []*ir.Expr
}

// instances returns the instances at flat positions in ranges.
func (p *nestEmitter) instances(points []lower.Point, ranges []ir.Range) []instance {
	instances := make([]instance, len(points))
	for i, point := range points {
		instances[i] = instance{coords: p.Unflatten(point.Index, ir.Extents(ranges)), valid: point.Valid}
	}
	return instances
}

// at returns e at an instance of the nest's axes.
func (p *nestEmitter) at(s instance, e *ir.Expr) *ir.Expr { return p.At(p.axes, s.coords).Apply(e) }

func (p *nestEmitter) run4(name string, run, extent *ir.Expr) []lower.Point {
	return p.neighbours(name, run, extent, target.Vector)
}

// neighbours returns the points of a run of width neighbours below extent: under one test if the extent is a multiple of it.
func (p *nestEmitter) neighbours(name string, run, extent *ir.Expr, width int) []lower.Point {
	if p.MultipleOf(extent, width) {
		run, valid := p.Below(name, run, p.Quo(extent, p.Int(int64(width))))
		return p.Run(run, valid, width)
	}
	points := p.Run(run, nil, width)
	for c, point := range points {
		points[c].Index, points[c].Valid = p.Below(name, point.Index, extent)
	}
	return points
}

// endTile keeps the workgroup's next tile from the shared memory that this one still reads.
func (p *nestEmitter) endTile() {
	if p.groups != p.count {
		p.Barrier()
	}
}
