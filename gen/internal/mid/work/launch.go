package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// A launch counts one dispatch at one pass number. Like lowering, it evaluates each expression once, as far out as its indexes allow.
type launch struct {
	Count
	*host
	dispatch      *layout.Dispatch
	read, written footprint
	// effort is Operations with each weighted by its cost.
	effort   float64
	repeats  []repeat
	indexing map[*ir.Expr]bool

	// The rest is about the nest at hand.
	nest   *fuse.Nest
	member *flow.Node
	// passes is the number of passes of a stencil's loop that the launch does, and otherwise 1.
	passes   float64
	seen     map[placed]bool
	accesses []access
	loops    []body
}

// A placed is an expression in the scope that evaluates it.
type placed struct {
	e  *ir.Expr
	in *scope
}

func countLaunch(h *host, d *layout.Dispatch) Count {
	l := &launch{host: h, dispatch: d, read: footprint{}, written: footprint{}, indexing: map[*ir.Expr]bool{}}
	for _, nest := range d.Nests {
		l.countNest(nest)
	}
	l.Read, l.Written, l.Recomputed = l.read.bytes(h), l.written.bytes(h), l.recomputed()
	for target, residual := range d.Residuals {
		touched := min(l.Written[target], h.elements(residual)*float64(residual.Type.Size()))
		l.Read[residual], l.Written[residual] = touched, touched
	}
	return l.Count
}

func (l *launch) countNest(nest *fuse.Nest) {
	l.nest, l.passes, l.seen, l.accesses, l.loops = nest, 1, map[placed]bool{}, nil, nil
	if nest.TimeTile != nil {
		l.passes = max(l.eval(nest.TimeTile.Passes), 0)
	}
	root := outermost(l.host)
	for _, l.member = range nest.Members {
		l.countMember(root)
	}
	// Tiles are there to share the operands of a product, and nobody is surprised by its work.
	if revisit := revisitOf(l.loops, l.accesses); !nest.Pattern.IsTiled() && revisit.Times > l.Revisit.Times {
		l.Revisit = revisit
	}
}

func (l *launch) countMember(root *scope) {
	m := l.member
	if m.Kind == flow.Along {
		l.countAlong(root)
		return
	}
	in := root.enter(m.Axes, skipping(m.Cond, m.Value), nil)
	if in.total == 0 {
		return
	}
	l.visitAddress(m.Cond, in)
	if in.values(m.Cond, everywhere).hi == 0 {
		return
	}
	l.visit(m.Value, in)
	for _, sub := range m.Subs {
		l.visitAddress(sub, in)
	}
	if m.Accumulates() {
		l.add(l.spec.NodeCombiner(m).Reduction.Op(), in.total)
	}
	l.loops = append(l.loops, body{in, m})
	if chunks := m.Chunks; chunks.Index != nil {
		batch := root.enter(m.Axes[:len(m.Axes)-1], nil, nil)
		l.visit(chunks.Seed, batch.enter([]ir.Range{{Index: chunks.Index, Lo: l.spec.Int(0), Hi: chunks.Count}}, nil, nil))
	}
	l.store(in)
}

// skipping returns cond if it keeps the points at which it fails from doing body's work, else nil. A reduction may run ahead of its guard.
func skipping(cond, body *ir.Expr) *ir.Expr {
	if body.Has&ir.HasReduce != 0 {
		return nil
	}
	return cond
}

func (l *launch) store(in *scope) {
	m := l.member
	if m.Kind == flow.Update {
		touched := l.touch(l.written, m.Out, m.Subs, in)
		if m.Op != ir.OpInvalid {
			l.read.add(l.slot(m.Out), touched)
		}
		return
	}
	if m.Kind != flow.Total && !m.Partial {
		l.accesses = append(l.accesses, access{in, m.Subs, l.elements(m.Out)})
	}
	for _, value := range m.Results() {
		if !l.nest.Internal[value] {
			l.written.add(l.slot(value), whole(l.host, value))
		}
	}
}

// slot returns where a value lies, or nil if that holds none of the user's data.
func (l *launch) slot(value *ir.Buffer) layout.Slot {
	if slot := l.dispatch.Slots[value]; slot != l.spec.Status {
		return slot
	}
	return nil
}

func (l *launch) touch(to footprint, value *ir.Buffer, subs []*ir.Expr, in *scope) region {
	touched := regionOf(in, value, subs)
	to.add(l.slot(value), touched)
	l.accesses = append(l.accesses, access{in, subs, touched.elements})
	return touched
}

func (l *launch) add(op ir.Op, times float64) {
	if op == ir.OpFma {
		times *= 2
	}
	l.Operations += times * l.passes
	l.effort += times * l.passes * float64(op.Cost())
}

// place returns the scope that evaluates e for a use in s, and how often it does.
func (l *launch) place(e *ir.Expr, s *scope) (in *scope, times float64) {
	in = s.binder(e.Free)
	// A tile shares its operands among its results.
	if len(e.Free) == 0 || l.nest.Pattern.IsTiled() {
		return in, in.points(e.Free)
	}
	// Invocations share nothing, so no value leaves the nest's axes.
	for s != in && s.depth > len(l.nest.Axes) {
		s = s.parent
	}
	return s, s.total
}

func (l *launch) visit(e *ir.Expr, use *scope) {
	if e.OnHost() || len(e.Args) == 0 && e.Op != ir.OpLoad {
		return
	}
	in, times := l.place(e, use)
	if l.seen[placed{e, in}] {
		return
	}
	l.seen[placed{e, in}] = true
	before := l.effort
	switch e.Op {
	case ir.OpLoad:
		l.visitLoad(e, in)
	case ir.OpReduce:
		l.visitReduction(e, in, times)
	case ir.OpLoop:
		l.visitLoop(e, in)
	case ir.OpSelect:
		l.visitSelect(e, in, times)
	default:
		if e.Op.IsScalar() && e.Op.Class() != ir.Conversion {
			l.add(e.Op, times)
		}
		for _, arg := range e.Args {
			l.visit(arg, in)
		}
	}
	l.noteRepeat(e, in, times, l.effort-before)
}

func (l *launch) visitLoad(e *ir.Expr, in *scope) {
	for _, sub := range e.Args {
		l.visitAddress(sub, in)
	}
	to := l.read
	for _, m := range l.nest.Members {
		if slices.Contains(m.Results(), e.Buffer) {
			// A result reaches the other members in registers.
			to = footprint{}
		}
	}
	l.touch(to, e.Buffer, e.Args, in)
}

func (l *launch) visitReduction(e *ir.Expr, in *scope, times float64) {
	inner := in.enter(e.Ranges(), skipping(e.Cond(), e.Body()), e)
	for s := inner; s != in; s = s.parent {
		l.Guessed = l.Guessed || s.guessed
		l.visitAddress(s.Lo, s.parent)
		l.visitAddress(s.Hi, s.parent)
	}
	if inner.total == 0 {
		return
	}
	l.add(e.Reduction.Op(), inner.total/in.total*times)
	l.loops = append(l.loops, body{inner, l.member})
	l.visitAddress(e.Cond(), inner)
	l.visit(e.Body(), inner)
}

func (l *launch) visitLoop(e *ir.Expr, in *scope) {
	loop := e.FuncLoop()
	l.visitAddress(loop.Range.Lo, in)
	l.visitAddress(loop.Range.Hi, in)
	for _, init := range loop.Init {
		l.visit(init, in)
	}
	inner := in.enter([]ir.Range{loop.Range}, nil, e)
	l.Guessed = l.Guessed || inner.guessed || !loop.While.IsBool(true)
	if inner.total == 0 {
		return
	}
	l.loops = append(l.loops, body{inner, l.member})
	l.visit(loop.While, inner)
	for _, next := range loop.Next {
		l.visit(next, inner)
	}
}

func (l *launch) visitSelect(e *ir.Expr, in *scope, times float64) {
	cond, holds := e.Args[0], in.values(e.Args[0], everywhere)
	checks := e.Args[1].Op == ir.OpFault || e.Args[2].Op == ir.OpFault
	if holds.hi != 0 {
		l.visit(e.Args[1], in)
	}
	if holds.lo != 1 {
		l.visit(e.Args[2], in)
	}
	switch {
	case checks:
		l.visitCheck(cond, in)
	case !l.isIndexing(cond):
		l.visit(cond, in)
		l.add(e.Op, times)
	}
}

// visitCheck visits the values that the condition of a fault compares. The comparisons are not the user's work.
func (l *launch) visitCheck(cond *ir.Expr, use *scope) {
	ir.Walk(func(e *ir.Expr) bool {
		compares := e.Type == plan.Bool && e.Op.IsScalar()
		if !compares {
			l.visitAddress(e, use)
		}
		return compares
	}, cond)
}

// visitAddress visits a subscript, a bound or a guard, unless it is arithmetic on indexes alone.
func (l *launch) visitAddress(e *ir.Expr, use *scope) {
	if !l.isIndexing(e) {
		l.visit(e, use)
	}
}

// isIndexing reports whether e is arithmetic on indexes alone.
func (l *launch) isIndexing(e *ir.Expr) bool {
	if e.OnHost() || e.Op == ir.OpFault {
		return true
	}
	is, ok := l.indexing[e]
	if !ok {
		is = (e.Type == plan.I32 || e.Type == plan.Bool) && e.Has&(ir.HasLoad|ir.HasReduce|ir.HasLoop) == 0
		for _, arg := range e.Args {
			is = is && l.isIndexing(arg)
		}
		l.indexing[e] = is
	}
	return is
}
