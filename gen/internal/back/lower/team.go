package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Team is invocations that share the points of a range. In each pass a lane takes Unroll runs of Vector neighbours.
type Team struct {
	// Lane is this invocation's number among Lanes, which are Stride invocations apart.
	Lane, Lanes, Stride *ir.Expr
	Vector, Unroll      int
	// Subgroup says that the team is one subgroup, and needs no barriers.
	Subgroup bool
	// Resident is a length that one pass is known to cover.
	Resident *ir.Expr
	// Used, if set, is a specialization constant: how many of the Unroll runs that length reaches. The driver drops the rest.
	Used *ir.Expr
	// Masked has every pass test its points, instead of a second loop for the tail. It suits short ranges.
	Masked bool
	// Rolled leaves it to the driver to write out the runs of a pass. A driver
	// then keeps loads in flight together only if no store or branch comes between them.
	Rolled bool
	// Until is as in Span, for each lane.
	Until func() *ir.Expr
}

// Alone returns the team of one invocation.
func (b *Builder) Alone() Team {
	return Team{Lane: b.Int(0), Lanes: b.Int(1), Stride: b.Int(1), Vector: 1, Unroll: target.Vector, Rolled: b.Vectors}
}

// Combine joins a value over the team.
func (b *Builder) Combine(team Team, reduction ir.Reduction, value *ir.Expr) *ir.Expr {
	if team.Lanes.IsInt(1) {
		return value
	}
	vars, out := b.Locals("combined", value)
	c, values := b.Combiner(reduction, value), slices.Clone(value.Components())
	if team.Subgroup {
		b.Emit(&kir.SubgroupReduce{Dst: vars, Combiner: c, Values: values})
	} else {
		b.Emit(&kir.GroupReduce{Dst: vars, Combiner: c, Values: values, Lanes: team.Lanes, Stride: team.Stride})
	}
	b.Passes += retries * b.repeats
	return out
}

// A Point is an index that an invocation visits, and whether it is in the range.
type Point struct{ Index, Valid *ir.Expr }

// blockTerms is the most terms that a lane adds to a float sum before it starts a new block. An f32 addition errs by
// 2^-24 of the sum so far, so the bound in docs/accuracy.md allows a chain of 1,677 over all the levels of a sum.
const blockTerms = 512

// Traverse visits each index below count once in the team. If flush
// is not nil, it is called each time a lane has visited blockTerms points.
func (b *Builder) Traverse(count *ir.Expr, team Team, visit func([]Point), flush func()) {
	if team.Vector > 1 && !b.MultipleOf(count, team.Vector) {
		team.Vector, team.Unroll, team.Used = 1, team.Unroll*team.Vector, nil
	}
	runs := b.Quo(count, b.Int(int64(team.Vector)))
	if lanes, ok := team.Lanes.Int(); ok && b.Target.Most(runs) <= int(lanes)*team.Unroll {
		team.Unroll, team.Resident = (max(b.Target.Most(runs), 0)+int(lanes)-1)/int(lanes), count
	}
	step := b.Times(team.Lanes, team.Unroll)
	// points returns the lane's u'th run of pass t. If whole, it is known to be in the range.
	points := func(t, u *ir.Expr, whole bool) []Point {
		run, valid := b.Add(b.Mul(t, step), b.Add(b.Mul(team.Lanes, u), team.Lane)), b.Bool(true)
		if !whole {
			if valid = b.Less(run, runs); count == team.Resident && team.Used != nil {
				// Only the last run in use needs a test.
				valid = b.Or(b.Less(b.Plus(u, 1), team.Used), b.And(b.Less(u, team.Used), valid))
			}
			run = b.belowIf("k", run, runs, valid)
		} else if !b.Less(run, runs).IsBool(true) {
			run = b.Ranged("k", run, b.Int(0), runs, valid)
		}
		return b.Run(run, valid, team.Vector)
	}
	pass := func(t *ir.Expr, whole bool) {
		if team.Rolled && count != team.Resident {
			b.Unrolled("run", team.Unroll, func(u *ir.Expr) { visit(points(t, u, whole)) })
			return
		}
		var all []Point
		for u := range team.Unroll {
			all = append(all, points(t, b.Int(int64(u)), whole)...)
		}
		visit(all)
	}
	blockPasses := blockTerms / max(team.Unroll*team.Vector, 1)
	switch {
	case team.Unroll == 0:
	case count == team.Resident:
		pass(b.Int(0), false)
	case team.Until != nil:
		b.For("pass", Span{Lo: b.Int(0), Hi: b.CeilQuo(runs, step), Step: b.Int(1), Until: team.Until}, func(t *ir.Expr) { pass(t, false) })
	case team.Masked || team.Unroll == 1 && !team.Lanes.IsInt(1):
		b.blocked(b.CeilQuo(runs, step), blockPasses, func(t *ir.Expr) { pass(t, false) }, flush)
	default:
		b.blocked(b.Quo(runs, step), blockPasses, func(t *ir.Expr) { pass(t, true) }, flush)
		if left := b.Rest(runs, step); !left.IsInt(0) {
			b.For("left", Span{Lo: team.Lane, Hi: left, Step: team.Lanes, Most: team.Unroll}, func(i *ir.Expr) {
				visit(b.Run(b.Ranged("k", b.Add(b.Sub(runs, left), i), b.Int(0), runs, b.Bool(true)), b.Bool(true), team.Vector))
			})
		}
	}
}

// Run returns the points of the run'th group of width neighbours.
func (b *Builder) Run(run, valid *ir.Expr, width int) []Point {
	points := make([]Point, width)
	for c := range points {
		points[c] = Point{b.Plus(b.Times(run, width), c), valid}
	}
	return points
}

func (b *Builder) blocked(passes *ir.Expr, blockPasses int, body func(t *ir.Expr), flush func()) {
	if flush == nil || b.Target.Most(passes) <= blockPasses {
		b.For("pass", b.Upto(passes), body)
		return
	}
	b.ForBlocks(passes, blockPasses, body, flush)
}

// ForBlocks emits a loop over the indexes below passes, and calls flush after each block of blockPasses of them.
func (b *Builder) ForBlocks(passes *ir.Expr, blockPasses int, body func(t *ir.Expr), flush func()) {
	step := b.Int(int64(blockPasses))
	b.For("block", Span{Lo: b.Int(0), Hi: passes, Step: step}, func(first *ir.Expr) {
		end := b.Ranged("end", b.Add(first, b.Min(b.Sub(passes, first), step)), b.Int(0), b.Plus(passes, 1), b.Bool(true))
		b.For("pass", Span{Lo: first, Hi: end, Step: b.Int(1), Most: blockPasses}, body)
		flush()
	})
}
