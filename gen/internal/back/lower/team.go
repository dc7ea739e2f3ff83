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
	// Peeled, if set, is a row whose runs start where its memory has them.
	Peeled *PeeledRow
	// Masked has every pass test its points, instead of a second loop for the tail. It suits short ranges.
	Masked bool
	// Tail has the points after the last whole pass go in one more, if the dims give their number.
	Tail bool
	// Rolled leaves it to the driver to write out the runs of a pass. A driver
	// then keeps loads in flight together only if no store or branch comes between them.
	Rolled bool
	// Backward takes the passes last first, where Tail applies.
	Backward bool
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

// Agree joins a value over a workgroup of a size. Unlike Combine's, the result is known to be the same in all its invocations.
func (b *Builder) Agree(reduction ir.Reduction, value, size *ir.Expr) *ir.Expr {
	out := b.Local("agreed", value.Type)
	b.Emit(&kir.GroupReduce{Dst: []*ir.Var{out.Var}, Combiner: b.Combiner(reduction, value), Values: []*ir.Expr{value}, Lanes: size, Stride: b.Int(1), Whole: true})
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
	if team.Peeled != nil && team.Peeled.Length != count {
		team.Peeled = nil
	}
	if team.Peeled == nil && team.Vector > 1 && !b.MultipleOf(count, team.Vector) {
		team.Vector, team.Unroll, team.Used = 1, team.Unroll*team.Vector, nil
	}
	most := b.Quo(count, b.Int(int64(team.Vector)))
	if lanes, ok := team.Lanes.Int(); ok && b.Target.Most(most) <= int(lanes)*team.Unroll {
		team.Unroll, team.Resident = (max(b.Target.Most(most), 0)+int(lanes)-1)/int(lanes), count
	}
	t := traversal{Builder: b, team: team, visit: visit, runs: most, step: b.Times(team.Lanes, team.Unroll)}
	certain, ends := most, []Point(nil)
	if row := team.Peeled; row != nil {
		t.runs, certain, ends = row.Runs, b.Max(b.Plus(most, -1), b.Int(0)), []Point{row.End(team.Lane)}
	}
	blockPasses := blockTerms / max(team.Unroll*team.Vector, 1)
	whole := func(passes *ir.Expr) {
		b.blocked(passes, blockPasses, func(n *ir.Expr) { t.pass(n, team.Unroll, true, nil) }, flush)
	}
	switch {
	case count == team.Resident:
		t.team.Rolled = false
		t.pass(b.Int(0), team.Unroll, false, team.Used, ends...)
	case team.Until != nil:
		span := Span{Lo: b.Int(0), Hi: b.CeilQuo(t.runs, t.step), Step: b.Int(1), Until: team.Until}
		b.For("pass", span, func(n *ir.Expr) { t.pass(n, team.Unroll, false, nil) })
		t.pass(nil, 0, false, nil, ends...)
	case team.Masked || team.Unroll == 1 && !team.Lanes.IsInt(1):
		b.blocked(b.CeilQuo(t.runs, t.step), blockPasses, func(n *ir.Expr) { t.pass(n, team.Unroll, false, nil) }, flush)
		t.pass(nil, 0, false, nil, ends...)
	case team.Tail && count.OfDims():
		passes := b.Quo(certain, t.step)
		if !team.Backward {
			whole(passes)
		}
		used := b.CeilQuo(b.Sub(most, b.Mul(passes, t.step)), team.Lanes)
		if n, fixed := used.Int(); fixed {
			t.pass(passes, int(n), false, nil, ends...)
		} else {
			t.pass(passes, team.Unroll, false, b.Constant("tail", b.Max(used, b.Int(1))), ends...)
		}
		if team.Backward {
			b.blocked(passes, blockPasses, func(n *ir.Expr) {
				t.pass(b.Ranged("pass", b.Sub(b.Plus(passes, -1), n), b.Int(0), passes, b.Bool(true)), team.Unroll, true, nil)
			}, flush)
		}
	default:
		whole(b.Quo(t.runs, t.step))
		if left := b.Rest(t.runs, t.step); !left.IsInt(0) {
			b.For("left", Span{Lo: team.Lane, Hi: left, Step: team.Lanes, Most: team.Unroll}, func(i *ir.Expr) {
				visit(t.points(b.Add(b.Sub(t.runs, left), i), nil))
			})
		}
		t.pass(nil, 0, false, nil, ends...)
	}
}

// A traversal is a team's way through a number of runs, step of them in each pass.
type traversal struct {
	*Builder
	team       Team
	visit      func([]Point)
	runs, step *ir.Expr
}

// pass visits the lane's first few runs of the n'th pass, and some other points. If whole, the runs are known to be in the range.
// used, if not nil, is a specialization constant: how many of them the range reaches.
func (t traversal) pass(n *ir.Expr, runs int, whole bool, used *ir.Expr, others ...Point) {
	nth := func(u *ir.Expr) []Point {
		run := t.Add(t.Mul(n, t.step), t.Add(t.Mul(t.team.Lanes, u), t.team.Lane))
		switch valid := t.Less(run, t.runs); {
		case whole:
			return t.points(run, nil)
		case used != nil:
			// Only the last run in use needs a test.
			return t.points(run, t.Or(t.Less(t.Plus(u, 1), used), t.And(t.Less(u, used), valid)))
		default:
			return t.points(run, valid)
		}
	}
	var all []Point
	if t.team.Rolled {
		t.Unrolled("run", runs, func(u *ir.Expr) { t.visit(nth(u)) })
	} else {
		for u := range runs {
			all = append(all, nth(t.Int(int64(u)))...)
		}
	}
	if all = append(all, others...); len(all) > 0 {
		t.visit(all)
	}
}

// points returns those of a run that is in the range where valid holds, or certainly if that is nil.
func (t traversal) points(run, valid *ir.Expr) []Point {
	certain := valid == nil
	if certain {
		valid = t.Bool(true)
	}
	switch {
	case t.team.Peeled != nil:
		return t.team.Peeled.Run(run, valid)
	case !certain:
		run = t.belowIf("k", run, t.runs, valid)
	case !t.Less(run, t.runs).IsBool(true) || !t.NotNegative(run):
		run = t.Ranged("k", run, t.Int(0), t.runs, valid)
	}
	return t.Run(run, valid, t.team.Vector)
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
