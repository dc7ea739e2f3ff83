package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// Prepare has the team run the reductions in exprs that depend only on the kernel's variables, those with
// the same range in one loop. It leaves a guarded one that might be long to Eval, which branches around it.
func (b *Builder) Prepare(exprs []*ir.Expr, team Team) {
	for _, level := range b.ready(exprs) {
		for len(level) > 0 {
			first := level[0]
			var same, rest []*ir.Expr
			for _, e := range level {
				if slices.Equal(e.Args[2:], first.Args[2:]) {
					same = append(same, e)
				} else {
					rest = append(rest, e)
				}
			}
			b.Fold(same, team)
			level = rest
		}
	}
}

// Preload issues the loads of exprs that need no reduction's result, those in reductions that the team covers in one pass included.
// Their latencies then overlap, at the cost of a register each.
func (b *Builder) Preload(exprs []*ir.Expr, team Team) {
	preload := func(exprs ...*ir.Expr) {
		for _, load := range flow.Loads(exprs...) {
			if load.Has&(ir.HasReduce|ir.HasLoop) == 0 && b.Closed(load) {
				b.Eval(load)
			}
		}
	}
	lanes, _ := team.Lanes.Int()
	for _, e := range slices.Concat(b.ready(exprs)...) {
		if !b.Target.Within(e.Ranges(), int(lanes)*team.Vector*team.Unroll) {
			continue
		}
		b.Sweep(b.Points(e.Ranges()), team, func(points []Point) {
			for _, p := range points {
				preload(b.At(e.Ranges(), b.Unflatten(p.Index, ir.Extents(e.Ranges()))).All(e.Args[:2])...)
			}
		}, nil)
	}
	preload(exprs...)
}

// ready returns the reductions that Prepare runs. Each level needs only those before it.
func (b *Builder) ready(exprs []*ir.Expr) [][]*ir.Expr {
	strict := map[*ir.Expr]bool{}
	var mark func(e *ir.Expr)
	mark = func(e *ir.Expr) {
		if strict[e] || e.Has&ir.HasReduce == 0 {
			return
		}
		if strict[e] = true; len(e.Bound) == 0 {
			for i, arg := range e.Args {
				if i == 0 || !e.Op.IsLazy() {
					mark(arg)
				}
			}
		}
	}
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
		if e.Op == ir.OpReduce && b.Closed(e) && (strict[e] || b.Tame(e)) {
			if d++; len(levels) < d {
				levels = append(levels, nil)
			}
			levels[d-1] = append(levels[d-1], e)
		}
		depths[e] = d
		return d
	}
	for _, e := range exprs {
		mark(e)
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

// Tame reports whether every loop in e is as long as some data, so that running it needlessly does no harm.
func (b *Builder) Tame(e *ir.Expr) bool {
	tame := e.Has&ir.HasLoop == 0
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce {
			tame = tame && !slices.ContainsFunc(e.Args[2:], func(bound *ir.Expr) bool { return !b.Builder.Tame(bound) })
		}
		return tame && e.Has&ir.HasReduce != 0
	}, e)
	return tame
}

// maxUnrolled bounds the expression nodes in one pass of a loop.
const maxUnrolled = 1500

// Fold runs reductions that have the same ranges, and defines their values.
func (b *Builder) Fold(reductions []*ir.Expr, team Team) {
	for _, e := range reductions {
		b.evalInvariants(unguarded(e)...)
	}
	if b.Folder == nil || !b.Folder(reductions) {
		b.FoldFirst(reductions, team, nil)
	}
}

// FoldFirst is Fold over as many of the points as limit, if not nil, makes of their number.
func (b *Builder) FoldFirst(reductions []*ir.Expr, team Team, limit func(count *ir.Expr) *ir.Expr) {
	first := reductions[0]
	// A team spreads over all the ranges at once; one invocation nests them, which needs no division.
	swept := first.Ranges()
	if team.Lanes.IsInt(1) || !flow.Regular(swept) || !b.Target.Flattens(swept, first.Body(), first.Cond()) {
		swept = swept[:1]
	}
	lo, hi := b.Eval(swept[0].Lo), b.Eval(swept[0].Hi)
	var count *ir.Expr
	if flow.Regular(swept) {
		count = b.Points(swept)
	} else {
		lo, hi = b.Bound(swept[0].Lo), b.Bound(swept[0].Hi)
		count = b.Max(b.Sub(hi.X, lo.X), b.Int(0))
		count = b.Counted(b.Select(b.And(b.inRange(lo.X, hi.X), b.Apply(ir.OpLt, lo.X, hi.X)), count, b.Int(0)), math.MaxInt32-1)
	}
	if limit != nil {
		count = limit(count)
	}
	f := &fold{Builder: b, reductions: reductions, swept: swept, lo: lo.X, hi: hi.X}
	f.run(count, team)
	for i, e := range reductions {
		value, at := b.Finish(f.accumulators[i], team)
		if at != nil {
			value = b.Select(b.Eq(at, b.Int(-1)), at, b.Add(at, lo.X))
		}
		b.Drop(f.faults[i])
		fault := b.faultOf(f.faults[i])
		if fault != nil {
			fault = b.Combine(team, ir.OpMin, fault)
		}
		b.Define(e, Value{value, b.Lowest(b.Lowest(lo.Fault, hi.Fault), fault)})
	}
}

// Counted names a number of points, from 0 to most.
func (b *Builder) Counted(count *ir.Expr, most int) *ir.Expr {
	return b.Within("count", count, b.Int(0), b.Int(int64(min(b.Greatest(count), most)+1)), b.Bool(true))
}

// A fold is the loop of reductions over the ranges in swept.
type fold struct {
	*Builder
	reductions    []*ir.Expr
	swept         []ir.Range
	lo, hi        *ir.Expr
	accumulators  []*Accumulator
	faults        []*Cell
	bodies, conds []*ir.Expr
}

func (f *fold) run(count *ir.Expr, team Team) {
	var flush func()
	for _, e := range f.reductions {
		body, cond := e.Body(), e.Cond()
		if rest := e.Ranges()[len(f.swept):]; len(rest) > 0 {
			body, cond = f.Reduce(e.Reduction, body, cond, rest...), f.Bool(true)
		}
		a := f.Accumulator(e.Reduction.Combiner(), body.Type, e.Reduction.IsArg())
		f.accumulators, f.faults = append(f.accumulators, a), append(f.faults, f.Cell("fault", f.noFault()))
		f.bodies, f.conds = append(f.bodies, body), append(f.conds, cond)
		if a.blocks != nil {
			flush = func() {
				for _, a := range f.accumulators {
					f.Flush(a)
				}
			}
		}
	}
	if team.Resident != count {
		size := f.fresh(slices.Concat(f.bodies, f.conds))
		for team.Unroll > 1 && size*team.Unroll*team.Vector > maxUnrolled {
			team.Unroll /= 2
		}
	}
	f.Sweep(count, team, f.visit, flush)
}

// fresh counts the nodes of exprs that have no value yet. A loop counts as too many to copy.
func (b *Builder) fresh(exprs []*ir.Expr) int {
	size := 0
	ir.Walk(func(e *ir.Expr) bool {
		if _, done := b.lookup(e); done {
			return false
		}
		if size++; len(e.Bound) > 0 {
			size += maxUnrolled
		}
		return true
	}, exprs...)
	return size
}

func (f *fold) visit(points []Point) {
	coords := make([][]*ir.Expr, len(points))
	for i, p := range points {
		if coords[i] = f.Unflatten(p.Index, ir.Extents(f.swept)); !flow.Regular(f.swept) {
			coords[i][0] = f.Within("k", f.Add(f.lo, p.Index), f.lo, f.hi, f.Bool(true))
		}
	}
	var exprs []*ir.Expr
	for r, e := range f.reductions {
		for i := range points {
			at := f.Subst(e.Bound[:len(f.swept)], coords[i])
			exprs = append(exprs, f.Guarded(points[i].Valid, at.Apply(f.conds[r]), at.Apply(f.bodies[r]))...)
		}
	}
	evaluated := f.EvalAll(exprs)
	for r, a := range f.accumulators {
		taken, values := slices.Clone(points), make([]*ir.Expr, len(points))
		for i, p := range points {
			cond, body := evaluated[0], evaluated[1]
			taken[i].Valid, values[i], evaluated = f.And(p.Valid, cond.X), body.X, evaluated[2:]
			fault := f.Lowest(f.FaultIf(p.Valid, cond.Fault, nil), f.FaultIf(taken[i].Valid, body.Fault, nil))
			f.faults[r].Value = f.Lowest(f.faults[r].Value, fault)
		}
		f.Accumulate(a, taken, values)
	}
}

// Guarded returns cond and then exprs, to be evaluated together. A loop that might be long runs only where valid and cond hold.
func (b *Builder) Guarded(valid, cond *ir.Expr, exprs ...*ir.Expr) []*ir.Expr {
	guarded := append([]*ir.Expr{cond}, exprs...)
	for i, e := range guarded {
		if e.Has&(ir.HasReduce|ir.HasLoop) != 0 && b.Pending(e) && !b.Tame(e) {
			guarded[i] = b.Select(valid, e, b.Zero(e.Type))
		}
		if i == 0 {
			valid = b.And(valid, guarded[0])
		}
	}
	return guarded
}
