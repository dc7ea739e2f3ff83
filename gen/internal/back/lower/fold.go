package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// Prepare has the team run the reductions in exprs that depend only on the kernel's variables, those with
// the same range in one loop. It leaves a guarded one that might be long to Eval, which branches around it.
func (b *Builder) Prepare(exprs []*ir.Expr, team Team) { b.prepare(b.ready(exprs), team, nil) }

// prepare runs levels of reductions. One that has a guard may be skipped where that fails.
func (b *Builder) prepare(levels [][]*ir.Expr, team Team, guards map[*ir.Expr]*ir.Expr) {
	for _, level := range levels {
		for len(level) > 0 {
			first := level[0]
			var same, rest []*ir.Expr
			for _, e := range level {
				if slices.Equal(e.Bounds(), first.Bounds()) {
					same = append(same, e)
				} else {
					rest = append(rest, e)
				}
			}
			b.foldWhere(b.anyGuard(same, guards), same, team)
			level = rest
		}
	}
}

// Preload issues the loads of exprs that need no reduction's result, those in reductions that the team covers in one pass included.
// Their latencies then overlap, at the cost of a register each.
func (b *Builder) Preload(exprs []*ir.Expr, team Team) {
	isStaged := func(value *ir.Buffer) bool { return b.Staged[value] != nil }
	preload := func(exprs ...*ir.Expr) {
		for _, load := range analysis.Loads(exprs...) {
			if load.Has&(ir.HasReduce|ir.HasLoop) == 0 && b.Closed(load) && !slices.ContainsFunc(analysis.Buffers(load), isStaged) {
				b.Eval(load)
			}
		}
	}
	lanes, _ := team.Lanes.Int()
	for _, e := range slices.Concat(b.ready(exprs)...) {
		if !b.Target.HasAtMost(e.Ranges(), int(lanes)*team.Vector*team.Unroll) {
			continue
		}
		b.Traverse(b.Points(e.Ranges()), team, func(points []Point) {
			for _, p := range points {
				preload(b.At(e.Ranges(), b.Unflatten(p.Index, ir.Extents(e.Ranges()))).All(e.Args[:2])...)
			}
		}, nil)
	}
	preload(exprs...)
}

// ready returns the reductions that Prepare runs. Each level needs only those before it.
func (b *Builder) ready(exprs []*ir.Expr) [][]*ir.Expr {
	strict := analysis.Always(ir.HasReduce, exprs...)
	var levels [][]*ir.Expr
	depths := map[*ir.Expr]int{}
	var depth func(e *ir.Expr) int
	depth = func(e *ir.Expr) int {
		d, seen := depths[e]
		if _, done := b.lookup(e); seen || done || e.Has&ir.HasReduce == 0 {
			return d
		}
		for _, arg := range e.Args {
			d = max(d, depth(arg))
		}
		if e.Op == ir.OpReduce && b.Closed(e) && (strict[e] || b.Speculatable(e)) {
			if d++; len(levels) < d {
				levels = append(levels, nil)
			}
			levels[d-1] = append(levels[d-1], e)
		}
		depths[e] = d
		return d
	}
	for _, e := range exprs {
		depth(e)
	}
	return levels
}

// Closed reports whether e depends only on the kernel's own variables, and so can be evaluated.
func (b *Builder) Closed(e *ir.Expr) bool {
	return !slices.ContainsFunc(e.Free, func(v *ir.Var) bool { _, own := b.guards[v]; return !own })
}

// maxUnrolled bounds the expression nodes in one pass of a loop.
const maxUnrolled = 1500

// Fold runs reductions that have the same ranges, and defines their values.
func (b *Builder) Fold(reductions []*ir.Expr, team Team) { b.foldWhere(b.Bool(true), reductions, team) }

// foldWhere is Fold for values that matter only where wanted holds.
func (b *Builder) foldWhere(wanted *ir.Expr, reductions []*ir.Expr, team Team) {
	// The components of a tuple come from one accumulator.
	var distinct []*ir.Expr
	for _, e := range reductions {
		if first := b.Project(e, 0); !slices.Contains(distinct, first) {
			distinct = append(distinct, first)
		}
	}
	reductions = distinct
	for _, e := range reductions {
		b.evalInvariants(analysis.Unguarded(e)...)
	}
	if b.Folder == nil || !b.Folder(reductions, wanted) {
		b.foldFirst(wanted, reductions, team, nil)
	}
}

// FoldFirst is Fold over as many of the points as limit, if not nil, makes of their number.
func (b *Builder) FoldFirst(reductions []*ir.Expr, team Team, limit func(count *ir.Expr) *ir.Expr) {
	b.foldFirst(b.Bool(true), reductions, team, limit)
}

func (b *Builder) foldFirst(wanted *ir.Expr, reductions []*ir.Expr, team Team, limit func(count *ir.Expr) *ir.Expr) {
	first := reductions[0]
	// A team spreads over all the ranges at once; one invocation nests them, which needs no division.
	covered := first.Ranges()
	if team.Lanes.IsInt(1) || !analysis.Regular(covered) || !b.Target.Flattens(covered, first.Body(), first.Cond()) {
		covered = covered[:1]
	}
	lo, hi := b.Eval(covered[0].Lo), b.Eval(covered[0].Hi)
	var count *ir.Expr
	if analysis.Regular(covered) {
		count = b.Points(covered)
	} else {
		lo, hi = b.Bound(covered[0].Lo), b.Bound(covered[0].Hi)
		count = b.Max(b.Sub(hi.X, lo.X), b.Int(0))
		count = b.Counted(b.Select(b.And(b.inRange(lo.X, hi.X), b.Apply(ir.OpLt, lo.X, hi.X)), count, b.Int(0)), math.MaxInt32-1)
	}
	if limit != nil {
		count = limit(count)
	} else if lanes, fixed := team.Lanes.Int(); count != team.Resident && (!fixed || b.Target.Most(count) > int(lanes)*team.Vector*team.Unroll) {
		count = b.CutShort(reductions, count, team.Vector)
	}
	f := &fold{Builder: b, reductions: reductions, covered: covered, lo: lo.X, hi: hi.X}
	f.run(wanted, count, team)
	for i, e := range reductions {
		value := b.Finish(f.accumulators[i], team)
		b.Drop(f.faults[i])
		fault := b.faultOf(f.faults[i])
		if fault != nil {
			fault = b.Combine(team, ir.Min, fault)
		}
		b.DefineReduction(e, Value{value, b.Lowest(b.Lowest(lo.Fault, hi.Fault), fault)})
	}
}

// DefineReduction gives each component of the reduction e its value.
func (b *Builder) DefineReduction(e *ir.Expr, value Value) {
	for i, component := range value.X.Components() {
		b.Define(b.Project(e, i), Value{component, value.Fault})
	}
}

// Counted names a number of points, from 0 to most.
func (b *Builder) Counted(count *ir.Expr, most int) *ir.Expr {
	return b.Ranged("count", count, b.Int(0), b.Int(int64(min(b.Greatest(count), most)+1)), b.Bool(true))
}

// A fold is the loop of reductions over the ranges in covered.
type fold struct {
	*Builder
	reductions    []*ir.Expr
	covered       []ir.Range
	lo, hi        *ir.Expr
	accumulators  []*Accumulator
	faults        []*Cell
	bodies, conds []*ir.Expr
}

func (f *fold) run(wanted, count *ir.Expr, team Team) {
	for _, e := range f.reductions {
		body, cond := f.Peel(e, len(f.covered))
		f.accumulators, f.faults = append(f.accumulators, f.Accumulator(f.CombinerOf(e))), append(f.faults, f.Cell("fault", f.noFault()))
		f.bodies, f.conds = append(f.bodies, body), append(f.conds, cond)
	}
	if team.Resident != count {
		size := f.fresh(slices.Concat(f.bodies, f.conds))
		for team.Unroll > 1 && size*team.Unroll*team.Vector > maxUnrolled {
			team.Unroll /= 2
		}
	}
	f.If(wanted, func() {
		if team.Until = f.settled(count); team.Until != nil && team.Lanes.IsInt(1) && !analysis.Regular(f.covered) {
			// Such a range is mostly short, and its first points mostly settle it.
			team.Unroll = 1
		}
		f.Traverse(count, team, f.visit, f.Flusher(f.accumulators))
	})
}

// fresh counts the nodes of exprs that have no value yet. A loop counts as too many to copy.
func (b *Builder) fresh(exprs []*ir.Expr) int {
	cost := analysis.CostWhere(func(e *ir.Expr) bool { _, done := b.lookup(e); return !done }, exprs...)
	return cost.Nodes + maxUnrolled*cost.Loops
}

func (f *fold) visit(points []Point) {
	coords := make([][]*ir.Expr, len(points))
	for i, p := range points {
		if coords[i] = f.Unflatten(p.Index, ir.Extents(f.covered)); !analysis.Regular(f.covered) {
			coords[i][0] = f.Ranged("k", f.Add(f.lo, p.Index), f.lo, f.hi, f.Bool(true))
		}
	}
	var exprs []*ir.Expr
	for r, e := range f.reductions {
		for i := range points {
			at := f.Subst(e.Bound[:len(f.covered)], coords[i])
			exprs = append(exprs, f.Guarded(points[i].Valid, at.Apply(f.conds[r]), at.Apply(f.bodies[r]))...)
		}
	}
	evaluated := f.EvalAll(exprs)
	for r, a := range f.accumulators {
		terms := make([]Term, len(points))
		for i, p := range points {
			cond, body := evaluated[0], evaluated[1]
			terms[i], evaluated = Term{body.X, f.And(p.Valid, cond.X)}, evaluated[2:]
			fault := f.Lowest(f.FaultIf(p.Valid, cond.Fault, nil), f.FaultIf(terms[i].Valid, body.Fault, nil))
			f.faults[r].Value = f.Lowest(f.faults[r].Value, fault)
		}
		f.Accumulate(a, terms...)
	}
}

// Guarded returns cond and then exprs, to be evaluated together. A loop that might be long,
// or with Skips any loop, runs only where valid and cond hold.
func (b *Builder) Guarded(valid, cond *ir.Expr, exprs ...*ir.Expr) []*ir.Expr {
	guarded := append([]*ir.Expr{cond}, exprs...)
	for i, e := range guarded {
		if e.Has&(ir.HasReduce|ir.HasLoop) != 0 && b.Pending(e) && (b.Skips || !b.Speculatable(e)) {
			guarded[i] = b.When(valid, e)
		}
		if i == 0 {
			valid = b.And(valid, guarded[0])
		}
	}
	return guarded
}
