package lower

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
)

// A PeeledRow is a row cut into whole runs, the first of which has an aligned address, and the few points at its ends.
type PeeledRow struct {
	b *Builder
	// Head is the number of points before the first run.
	Length, Head, Runs *ir.Expr
	start              *ir.Expr
}

// PeelRow cuts a row whose first element is at the address start.
func (b *Builder) PeelRow(start, length *ir.Expr) *PeeledRow {
	head := b.Min(b.Apply(ir.OpAnd, b.Sub(b.Int(0), start), b.Int(target.Vector-1)), length)
	head = b.Ranged("head", head, b.Int(0), b.Int(target.Vector), b.Bool(true))
	runs := b.Apply(ir.OpShr, b.Sub(length, head), b.Int(2))
	runs = b.Ranged("runs", runs, b.Int(0), b.Plus(b.Quo(length, b.Int(target.Vector)), 1), b.Bool(true))
	return &PeeledRow{b, length, head, runs, start}
}

// Alike returns the same cut of another row, which must start a whole number of runs from this one.
func (r PeeledRow) Alike(start *ir.Expr) *PeeledRow {
	r.start = start
	return &r
}

// Run returns the points of a run, which is below Runs where valid holds.
func (r *PeeledRow) Run(run, valid *ir.Expr) []Point {
	return r.b.runAt(r.b.Add(r.Head, r.b.Times(run, target.Vector)), r.Length, valid, r.start)
}

// Lag returns by how many runs the first one is past an address that is a multiple of a power of two.
func (r *PeeledRow) Lag(multiple int) *ir.Expr {
	b := r.b
	lag := b.Apply(ir.OpShr, b.Apply(ir.OpAnd, b.Add(r.start, r.Head), b.Int(int64(multiple-1))), b.Int(2))
	return b.Ranged("lag", lag, b.Int(0), b.Int(int64(multiple/target.Vector)), b.Bool(true))
}

// End returns the n'th of the points that are in no run.
func (r *PeeledRow) End(n *ir.Expr) Point {
	b, inRuns := r.b, r.b.Times(r.Runs, target.Vector)
	valid := b.Less(n, b.Sub(r.Length, inRuns))
	return Point{b.named("end", b.Select(b.Less(n, r.Head), n, b.Add(n, inRuns)), r.Length, valid), valid}
}

// OverlappedRun returns the points of a run in a row of at least target.Vector. The last run starts early
// enough to be whole, and those of its points that the run before it has are not valid.
func (b *Builder) OverlappedRun(run, length, valid *ir.Expr) []Point {
	own := b.Times(run, target.Vector)
	points := b.runAt(b.Min(own, b.Plus(length, -target.Vector)), length, valid, nil)
	for c := range target.Vector - 1 {
		points[c].Valid = b.And(valid, b.Apply(ir.OpLe, own, points[c].Index))
	}
	return points
}

// runAt returns the points of a run that is inside a row where valid holds. If start is set, start + first is a multiple of target.Vector.
func (b *Builder) runAt(first, length, valid, start *ir.Expr) []Point {
	first = b.named("run", first, b.Plus(length, 1-target.Vector), valid)
	b.runs[first.Var] = start
	points := make([]Point, target.Vector)
	for c := range points {
		points[c] = Point{b.Plus(first, c), valid}
	}
	return points
}

// runIn returns the variable in e that names the first point of a run, or nil.
func (b *Builder) runIn(e *ir.Expr) *ir.Var {
	for _, v := range e.Free {
		if _, found := b.runs[v]; found {
			return v
		}
	}
	return nil
}

// startsRun reports whether an address is a multiple of target.Vector, by its form or because its row was peeled for it.
func (b *Builder) startsRun(index *ir.Expr) bool {
	if v := b.runIn(index); b.runs[v] != nil {
		index = b.Sub(index, b.Add(b.Var(v), b.runs[v]))
	}
	return b.MultipleOf(index, target.Vector)
}

// loadInRun reads an element along with those at the other points of its run, or returns nil if they are not its neighbours.
func (b *Builder) loadInRun(value *ir.Buffer, subs, guards []*ir.Expr) *ir.Expr {
	last := len(subs) - 1
	if last < 0 || value.Type.Size() > 4 {
		return nil
	}
	v := b.runIn(subs[last])
	if v == nil || slices.ContainsFunc(subs[:last], func(sub *ir.Expr) bool { return sub.Uses(v) }) {
		return nil
	}
	if slope, _ := b.Affine(subs[last], v); slope != 1 && slope != -1 {
		return nil
	}
	shape, index := b.ResolveAll(value.Shape), b.Address(value, subs)
	guard, inRow := b.And(append(guards, b.InsideAll(subs[:last], shape))...), b.Inside(subs[last], shape[last])
	read := func(within int, guard *ir.Expr) *ir.Expr {
		return b.elements(vectorKey{value, b.Canonical(b.Plus(index, -within)), guard}, target.Vector, guards)[within]
	}
	for within := range target.Vector {
		if base := b.Plus(index, -within); b.startsRun(base) && inRow.IsBool(true) {
			return read(within, guard)
		} else if b.startsRun(base) {
			// A run that starts inside a buffer ends inside its padding.
			return b.Select(inRow, read(within, b.And(guard, b.Inside(b.Canonical(base), b.Product(shape...)))), b.Zero(value.Type.Value()))
		}
	}
	// The points of a run try the same four elements first.
	_, offset := b.Poly(subs[last]).SplitConst()
	for n := range target.Vector {
		within := int(offset+int64(n)) & (target.Vector - 1)
		if first := b.Plus(subs[last], -within); b.And(b.Inside(first, shape[last]), b.Inside(b.Plus(first, target.Vector-1), shape[last])).IsBool(true) {
			return read(within, guard)
		}
	}
	return nil
}
