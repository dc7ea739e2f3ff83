package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// smallTarget is the size up to which rewriting a whole buffer costs no more than updating part of it.
const smallTarget = 1024

// An assignment is a statement over the current values, with ranges that start at 0.
type assignment struct {
	home        *ir.Buffer
	ranges      []ir.Range
	subs        []*ir.Expr
	op          ir.Op
	value, cond *ir.Expr
	// tooMany holds where a range is wide, which is a fault.
	tooMany *ir.Expr
}

// statement adds a Define where it can, since those fuse best, and an Update otherwise.
func (b *builder) statement(stmt *ir.Stmt) {
	t := newTranslator(b.Spec, b)
	a := b.translateStatement(t, stmt)
	if b.Within(a.ranges, 0) || a.cond.IsBool(false) {
		return
	}
	b.acquit(&a)
	inside := b.InsideAll(a.subs, a.home.Shape)
	b.foldRepeats(&a, inside)
	covers := b.covers(a)
	b.findGuards(a)
	lift := b.lifter(a.ranges, !covers)
	a.cond = lift.expr(a.cond, false)
	// The condition matters past the target too, where it decides whether the write faults.
	b.findReach(a)
	a.value = lift.expr(a.value, !a.cond.IsBool(true))
	for i, sub := range a.subs {
		a.subs[i] = lift.expr(sub, !a.cond.IsBool(true))
	}
	inside = b.InsideAll(a.subs, a.home.Shape)
	if a.op != ir.OpInvalid && b.Injective(a.subs, a.home.Shape, a.ranges) {
		a.op, a.value = ir.OpInvalid, b.Apply(a.op, b.Load(b.latest(a.home), a.subs...), a.value)
	} else if a.op == ir.OpSub {
		a.op, a.value = ir.OpAdd, b.Apply(ir.OpNeg, a.value)
	}
	if a.op == ir.OpInvalid {
		a.value = b.Convert(a.home.Type, a.value)
	}
	if a.tooMany.IsBool(false) && (covers || b.worthDefining(a, inside)) {
		b.define(t, a, inside)
		return
	}
	countable := t.checked(b.Not(a.tooMany), b.Bool(true), plan.TooManyPoints, a.home.Name)
	a.cond = b.And(countable, a.cond, t.checked(inside, b.Bool(true), plan.BadWrite, a.home.Name))
	b.update(a)
}

func (b *builder) translateStatement(t *translator, stmt *ir.Stmt) assignment {
	a := assignment{home: b.homes[stmt.Target], op: stmt.Op, tooMany: b.Bool(false)}
	bounds := newTranslator(b.Spec, nil).withPasses(b.passes)
	for _, source := range stmt.Ranges {
		lo, hi := bounds.expr(source.Lo), bounds.expr(source.Hi)
		r := t.bind(source.Index, lo, hi)
		a.tooMany = b.Or(a.tooMany, b.isWide(lo, hi))
		if r.Hi.IsInt(1) {
			t.vars[source.Index] = lo
		} else {
			a.ranges = append(a.ranges, r)
		}
	}
	for _, sub := range stmt.Subs {
		a.subs = append(a.subs, t.narrow(t.expr(sub)))
	}
	// The order of the target decides which points are neighbours in memory.
	slices.SortStableFunc(a.ranges, func(x, y ir.Range) int { return a.firstUse(x.Index) - a.firstUse(y.Index) })
	a.value, a.cond = t.expr(stmt.Value), t.expr(stmt.Cond)
	return a
}

// firstUse returns the first axis of the target whose subscript uses index, or the rank.
func (a assignment) firstUse(index *ir.Var) int {
	if at := slices.IndexFunc(a.subs, func(sub *ir.Expr) bool { return sub.Uses(index) }); at >= 0 {
		return at
	}
	return len(a.subs)
}

// foldRepeats turns the indexes that the target does not use into a reduction. Counters keep
// theirs: integer atomics are exact in any order, and need no second dispatch.
func (b *builder) foldRepeats(a *assignment, inside *ir.Expr) {
	at := slices.IndexFunc(a.ranges, func(r ir.Range) bool { return a.firstUse(r.Index) == len(a.subs) })
	if at < 0 || a.op == ir.OpInvalid {
		return
	}
	if counter := a.home.Type == plan.I32 || a.home.Type == plan.U32; counter && at == 0 && b.Flattens(a.ranges, a.value, a.cond) {
		return
	}
	repeats, reduction := a.ranges[at:], ir.ReductionOf(a.op)
	if a.op == ir.OpSub {
		reduction = ir.Sum
	}
	a.ranges, a.value = a.ranges[:at], b.Reduce(reduction, a.value, a.cond, repeats...)
	if inside.IsBool(true) {
		a.cond = inside
	} else {
		a.cond = b.Reduce(ir.BitOr, a.cond, b.Bool(true), repeats...)
	}
}

// Flattens reports whether the points of ranges can be counted in an i32, as those of a buffer that exprs read can.
func (s *Spec) Flattens(ranges []ir.Range, exprs ...*ir.Expr) bool {
	if _, fixed := s.Fixed(ranges); fixed || len(ranges) <= 1 {
		return len(ranges) <= 1 || !s.tooMany(ranges)
	}
	return slices.ContainsFunc(Loads(exprs...), func(load *ir.Expr) bool {
		return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !slices.Contains(load.Args, s.Var(r.Index)) })
	})
}

// covers reports whether the target's points are exactly the elements of its buffer.
func (b *builder) covers(a assignment) bool {
	rest := a.ranges
	for axis, sub := range a.subs {
		extent := a.home.Shape[axis]
		if len(rest) > 0 && sub.Var == rest[0].Index && rest[0].Hi == extent {
			rest = rest[1:]
		} else if !sub.IsInt(0) || !extent.IsInt(1) {
			return false
		}
	}
	return len(rest) == 0
}

// step writes sub as slope*index + offset, where the offset uses none of ranges.
func (s *Spec) step(sub *ir.Expr, ranges []ir.Range, index *ir.Var) (slope int64, offset *ir.Expr) {
	factor, rest, linear := s.Poly(sub).Linear(s.Var(index))
	slope, constant := factor.Const()
	if offset = s.FromPoly(rest); !linear || !constant || offset.UsesAny(ir.Indexes(ranges)) {
		return 0, nil
	}
	return slope, offset
}

// Injective reports whether no two points of ranges have the same subscripts into shape.
func (s *Spec) Injective(subs, shape []*ir.Expr, ranges []ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !s.determines(subs, shape, ranges, r) })
}

// determines reports whether the points of ranges that have the same subscripts into shape agree on the index of r.
func (s *Spec) determines(subs, shape []*ir.Expr, ranges []ir.Range, r ir.Range) bool {
	for axis, sub := range subs {
		// An even slope comes back to the same value once it has wrapped.
		slope, _ := s.step(sub, ranges, r.Index)
		if slope != 0 && (int64(s.Greatest(r.Hi)) <= 1<<32/(slope&-slope) || s.Inside(sub, shape[axis]).IsBool(true)) {
			return true
		}
	}
	return false
}

// Disjoint reports whether subs, at any point, name no element that an Update writes: on some axis they lie
// on one side of all that it writes, or between its steps, or they lie on another diagonal.
func (s *Spec) Disjoint(subs []*ir.Expr, update *Node) bool {
	elsewhere := make([]*ir.Expr, len(update.Axes))
	for i, axis := range update.Axes {
		elsewhere[i] = s.LoopIndex("other", axis.Lo, axis.Hi)
	}
	written := s.At(update.Axes, elsewhere).All(update.Subs)
	differ := func(x, y *ir.Expr) bool { return (x.Has|y.Has)&ir.HasLoad == 0 && s.Differ(x, y) }
	for axis, sub := range subs {
		if differ(sub, written[axis]) {
			return true
		}
		for other := range axis {
			for _, r := range update.Axes {
				// This sum of two subscripts is the same all along r.
				p, _ := s.step(update.Subs[axis], update.Axes, r.Index)
				q, _ := s.step(update.Subs[other], update.Axes, r.Index)
				diagonal := func(at []*ir.Expr) *ir.Expr { return s.Sub(s.Times(at[axis], int(q)), s.Times(at[other], int(p))) }
				if p != 0 && q != 0 && differ(diagonal(subs), diagonal(written)) {
					return true
				}
			}
		}
	}
	return false
}

// worthDefining reports whether an assignment to a box of elements should rewrite the whole
// buffer: the block does so anyway, or the buffer is small, or the box is most of it.
func (b *builder) worthDefining(a assignment, inside *ir.Expr) bool {
	decidable := inside.IsBool(true) || inside.OfDims() && a.cond.IsBool(true)
	if a.op != ir.OpInvalid || !decidable || (a.value.Has|a.cond.Has)&(ir.HasReduce|ir.HasLoop) != 0 {
		return false
	}
	most, rest := true, a.ranges
	for axis, sub := range a.subs {
		length := b.Int(1)
		if !sub.OnHost() {
			if len(rest) == 0 {
				return false
			}
			if slope, offset := b.step(sub, a.ranges, rest[0].Index); slope != 1 || !offset.OnHost() {
				return false
			}
			length, rest = rest[0].Hi, rest[1:]
		}
		margin, constant := b.Sub(a.home.Shape[axis], length).Int()
		most = most && constant && margin <= int64(b.Greatest(length))
	}
	axes, _ := b.Axes(a.home.Shape)
	def := b.block.Def(b.latest(a.home))
	return len(rest) == 0 && (most || b.options.Frugal || def != nil && def.Kind == Define || b.Within(axes, smallTarget))
}

// define adds an assignment to a box as a Define that keeps the other elements.
func (b *builder) define(t *translator, a assignment, inside *ir.Expr) {
	n := b.Define(version(a.home), nil, a.value, b.origin)
	hit, empty := b.Bool(true), b.Bool(false)
	var coords []*ir.Expr
	for axis, sub := range a.subs {
		if sub.OnHost() {
			hit = b.And(hit, b.Eq(n.Subs[axis], sub))
			continue
		}
		r := a.ranges[len(coords)]
		_, offset := b.step(sub, a.ranges, r.Index)
		coords = append(coords, b.Sub(n.Subs[axis], offset))
		hit, empty = b.And(hit, b.Inside(coords[len(coords)-1], r.Hi)), b.Or(empty, b.Less(r.Hi, b.Int(1)))
	}
	at := b.onto(a.ranges, coords)
	n.Value = b.Select(b.And(hit, at.Apply(a.cond)), at.Apply(a.value), b.Load(b.latest(a.home), n.Subs...))
	if n.Value = t.checked(b.Or(inside, empty), n.Value, plan.BadWrite, a.home.Name); !b.adoptScan(a.home, n) {
		b.assign(a.home, n)
	}
}

// update adds an Update. Packed elements accumulate in a wide copy, since they round once a statement.
func (b *builder) update(a assignment) {
	axes, coords := b.Axes(ir.Extents(a.ranges))
	n := &Node{Kind: Update, Out: version(a.home), Base: b.latest(a.home), Axes: axes, Subs: a.subs, Op: a.op, Value: a.value, Cond: a.cond, Origin: b.origin}
	n.Rewrite(b.onto(a.ranges, coords).Apply)
	if a.op == ir.OpInvalid || a.home.Type.Size() >= 4 {
		if def := b.block.Def(n.Base); def != nil && b.options.Frugal {
			def.Transfer = def.copies()
		}
		n.Compensated = b.needsResidual(n)
		b.assign(a.home, n)
		return
	}
	wide := plan.I32
	if a.home.Type.IsFloat() {
		wide = plan.F32
	}
	converted := func(from *ir.Buffer, to ir.Type) *Node {
		_, subs := b.Axes(from.Shape)
		return b.Define(Temp(from.Name, to, from.Shape), nil, b.Convert(to, b.Load(from, subs...)), b.origin)
	}
	widened := converted(n.Base, wide)
	b.add(widened)
	n.Base, n.Out.Type, n.Value = widened.Out, wide, b.Convert(wide, n.Value)
	n.Compensated = b.needsResidual(n)
	b.add(n)
	b.assign(a.home, converted(n.Out, a.home.Type))
}
