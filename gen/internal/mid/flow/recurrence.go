package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// maxLag is the most steps back whose results stay in registers.
const maxLag = 8

// A recurrence is ordered statements on their way to nodes. If each read of a target is a fixed, small number of steps
// behind the write, it becomes a Recurrence and ordinary assignments of its results, which then fuse like any others:
//
//	y[t] = f(y[t-1]) for t in ordered(1, N)    becomes    s[t] = f(tap), with tap = y[0] at first; y[t+1] = s[t]
//
// Any other becomes an InOrder, which goes through memory.
type recurrence struct {
	*builder
	stmts []*ir.Stmt
	t     *translator
	// axes start at 0. Step is the place of the ordered one, or -1 if it has a single point.
	axes     []ir.Range
	step     int
	overlong *ir.Expr
	// subs has the subscripts that each statement writes, and reads its target's loads as the spec has them.
	subs, reads [][]*ir.Expr
}

func (b *builder) recurrence(stmts []*ir.Stmt) {
	r := b.newRecurrence(stmts)
	if b.HasAtMost(r.axes, 0) {
		return
	}
	if lags, ok := r.lags(); ok {
		r.inRegisters(lags)
	} else {
		r.inMemory()
	}
}

func (b *builder) newRecurrence(stmts []*ir.Stmt) *recurrence {
	r := &recurrence{builder: b, stmts: stmts, t: newTranslator(b.Spec, b)}
	r.axes, r.overlong = b.bindAxes(r.t, stmts[0].Ranges)
	roots := []*ir.Expr{stmts[0].Cond}
	for _, stmt := range stmts {
		roots, r.subs = append(append(roots, stmt.Value), stmt.Subs...), append(r.subs, r.t.subscripts(stmt.Subs))
	}
	for _, stmt := range stmts {
		r.reads = append(r.reads, slices.DeleteFunc(analysis.Loads(roots...), func(load *ir.Expr) bool { return load.Buffer != stmt.Target }))
	}
	first := &Node{Subs: r.subs[0]}
	slices.SortStableFunc(r.axes, func(x, y ir.Range) int { return first.FirstUse(x.Index) - first.FirstUse(y.Index) })
	r.step = slices.IndexFunc(r.axes, func(axis ir.Range) bool { return r.t.vars[stmts[0].Along.Index].Uses(axis.Index) })
	return r
}

func (r *recurrence) home(i int) *ir.Buffer { return r.homes[r.stmts[i].Target] }

func (r *recurrence) reversed() bool { return r.stmts[0].Along.Kind == ir.Reversed }

// isFold reports whether all steps of the i'th statement write one element of a row.
func (r *recurrence) isFold(i int) bool {
	return r.step >= 0 && !slices.ContainsFunc(r.subs[i], func(sub *ir.Expr) bool { return sub.Uses(r.axes[r.step].Index) })
}

// fresh returns a translator that knows the indexes, and has met no load.
func (r *recurrence) fresh() *translator {
	t := newTranslator(r.Spec, r.builder)
	for _, source := range r.stmts[0].Ranges {
		t.vars[source.Index] = r.t.vars[source.Index]
	}
	return t
}

// lags returns how many steps before each read the element was written: 0 if it was not.
func (r *recurrence) lags() (lags map[*ir.Expr]int, ok bool) {
	lags = map[*ir.Expr]int{}
	if r.step < 0 {
		return lags, true
	}
	if !analysis.Storable(r.axes) || !r.overlong.IsBool(false) {
		return nil, false
	}
	for i, stmt := range r.stmts {
		loaded := slices.ContainsFunc(stmt.Subs, func(sub *ir.Expr) bool { return sub.Has&ir.HasLoad != 0 })
		if loaded || !r.isFold(i) && !r.Determines(r.subs[i], r.home(i).Shape, r.axes, r.axes[r.step]) {
			return nil, false
		}
		// Clamp, wrap and mirror may lead to any element, unless only the first step leaves the buffer.
		returns := slices.ContainsFunc(r.home(i).Boundary, func(b ir.Boundary) bool { return b.Edge > ir.EdgeConstant })
		for _, read := range r.reads[i] {
			lag, known := r.lag(i, r.t.subscripts(read.Args))
			if !known || lag > maxLag || returns && (lag < 0 || lag > 1 || !stmt.Cond.IsBool(true)) {
				return nil, false
			}
			lags[read] = int(max(lag, 0))
		}
	}
	return lags, true
}

// lag returns how many steps before a read of the i'th target the element is written. It is negative for after, or never.
func (r *recurrence) lag(i int, read []*ir.Expr) (lag int64, known bool) {
	if r.isFold(i) {
		return 1, slices.Equal(read, r.subs[i])
	}
	for axis, sub := range r.subs[i] {
		if !sub.Uses(r.axes[r.step].Index) {
			if read[axis] != sub {
				return 0, false
			}
			continue
		}
		slope, _ := r.Step(sub, r.axes, r.axes[r.step].Index)
		gap, constant := r.Poly(sub).Sub(r.Poly(read[axis])).Const()
		if slope == 0 || !constant {
			return 0, false
		}
		own := gap / slope
		if r.reversed() {
			own = -own
		}
		if gap%slope != 0 || known && own != lag {
			return -1, true
		}
		lag, known = own, true
	}
	return lag, known
}

// atStep returns the value of the ordered index a number of steps after the first.
func (r *recurrence) atStep(steps int) *ir.Expr {
	if r.reversed() {
		return r.Plus(r.axes[r.step].Hi, -1-steps)
	}
	return r.Int(int64(steps))
}

// throughTap translates a read of the i'th target, with its boundary and its checks, around what tap gives for the element itself.
func (r *recurrence) throughTap(t *translator, i int, read *ir.Expr, tap func(subs []*ir.Expr) *ir.Expr) *ir.Expr {
	old := r.latest(r.home(i))
	return r.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		if load.Buffer == old {
			return tap(load.Args)
		}
		return load
	}).Rewrite(t.expr(read))
}

// stored returns the value that the i'th statement stores over old.
func (r *recurrence) stored(t *translator, i int, old *ir.Expr) *ir.Expr {
	stmt := r.stmts[i]
	value := t.expr(stmt.Value)
	if stmt.Op != ir.OpInvalid {
		value = r.Apply(stmt.Op, old, value)
	}
	return r.Convert(stmt.Target.Type, value)
}

func (r *recurrence) originOf(i int) Origin {
	origin := r.origin
	origin.Variable = r.home(i).Name
	return origin
}
