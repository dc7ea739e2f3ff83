package rewrite

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	// A reduction of at most unrollPoints points is written out, unless that takes more than unrollSize nodes.
	unrollPoints = 27
	unrollSize   = 800
)

// Lift gives a node of its own to each reduction that does not depend on all the indexes around it, and writes out short ones.
//
//	y[i, j] = x[i, j] - max(x[i, k] for k)    becomes    t[i] = max(x[i, k] for k); y[i, j] = x[i, j] - t[i]
func Lift(p *flow.Program) { placeReductions(p, false) }

func placeReductions(p *flow.Program, findsScans bool) {
	for _, block := range flow.Blocks(p.Items) {
		b := newRewriter(p, block)
		b.findsScans = findsScans
		block.Rebuild(func(n *flow.Node) {
			if slices.ContainsFunc(n.Exprs(), func(e *ir.Expr) bool { return e.Has&ir.HasReduce != 0 }) {
				b.placeIn(n)
			}
			block.Add(n)
		})
	}
}

func (b *rewriter) placeIn(n *flow.Node) {
	b.origin, b.reach, b.placed = n.Origin, map[*ir.Var]reach{}, map[placeKey]*ir.Expr{}
	b.findGuards(n)
	// A reduction that is left in a scatter or a scan is run by one invocation, however long it is.
	always := n.Kind != flow.Assign || !b.covers(n)
	if n.Kind == flow.Scan || n.Kind == flow.Along {
		always = !b.FewestDispatches
	}
	l := b.lifter(n.Domain(), always)
	n.Cond = l.expr(n.Cond, false)
	// The condition matters past the target too, where it decides whether the write faults.
	if n.Kind == flow.Assign {
		b.findReach(n)
	}
	guarded := !n.Cond.IsBool(true)
	n.Value, n.Subs = l.expr(n.Value, guarded), slices.Clone(n.Subs)
	for i, sub := range n.Subs {
		n.Subs[i] = l.expr(sub, guarded)
	}
}

// A lifter walks the expressions of a node, and finds a place for each reduction.
type lifter struct {
	*rewriter
	// around has the enclosing ranges. A variable that a loop carries is in none.
	around []ir.Range
	// always also lifts the reductions that depend on all of them.
	always bool
	done   map[liftKey]*ir.Expr
}

type liftKey struct {
	e       *ir.Expr
	guarded bool
}

type sharedKey struct {
	reduction       ir.Reduction
	value           *ir.Expr
	shape           string
	unit, workgroup int
}

func (b *rewriter) lifter(around []ir.Range, always bool) *lifter {
	return &lifter{b, around, always, map[liftKey]*ir.Expr{}}
}

// expr rewrites e. If guarded, e may be skipped, and then must not fault.
func (l *lifter) expr(e *ir.Expr, guarded bool) *ir.Expr {
	if e.Has&ir.HasReduce == 0 {
		return e
	}
	key := liftKey{e, guarded && e.Has&ir.HasFault != 0}
	if l.done[key] == nil {
		l.done[key] = l.rewrite(e, key.guarded)
	}
	return l.done[key]
}

func (l *lifter) rewrite(e *ir.Expr, guarded bool) *ir.Expr {
	if e.Op == ir.OpReduce {
		return l.reduction(e, guarded)
	}
	args, inner := slices.Clone(e.Args), l
	// A loop that may stop early can have a range far too long to store a value for each pass.
	if e.Op == ir.OpLoop && e.FuncLoop().While.IsBool(true) {
		inner = l.lifter(append(slices.Clip(l.around), e.FuncLoop().Range), false)
	}
	for i, arg := range args {
		args[i] = inner.expr(arg, guarded || e.Guards(i) || e.Op == ir.OpLoop && i > 0)
	}
	return l.Rebuild(e, args)
}

func (l *lifter) reduction(e *ir.Expr, guarded bool) *ir.Expr {
	var used, unused []ir.Range
	for _, r := range l.around {
		if e.Uses(r.Index) {
			used = append(used, r)
		} else {
			unused = append(unused, r)
		}
	}
	if len(used) < len(e.Free) {
		return l.inside(e, guarded)
	}
	// A fault counts only if the statement has a point at which to meet it.
	reached, skippable := l.Bool(true), guarded
	if e.Has&ir.HasFault != 0 {
		skippable = skippable || !analysis.Regular(unused)
		for _, r := range unused {
			reached = l.And(reached, l.Less(r.Lo, r.Hi))
		}
	}
	// The lifters of one statement share their results, or reductions nested in each other would take exponential time.
	key := placeKey{e, reached, guarded, skippable, len(unused) == 0 && !l.always}
	if l.placed[key] == nil {
		l.placed[key] = l.place(key, used)
	}
	return l.placed[key]
}

// A placeKey is a reduction, and all that decides where it goes.
type placeKey struct {
	e, reached         *ir.Expr
	guarded, skippable bool
	// gainless says that it depends on every index around it, so a node of its own would save no work.
	gainless bool
}

// place returns a reduction as a read of a scan, as a read of a node of its own, or where it is.
func (l *lifter) place(key placeKey, used []ir.Range) *ir.Expr {
	e, reached := key.e, key.reached
	if l.findsScans {
		if scanned := l.scan(e, used, key.skippable || !reached.IsBool(true)); scanned != nil {
			return scanned
		}
		return l.inside(e, key.guarded)
	}
	if unhindered := l.unhindered(key, used); unhindered != e {
		return l.expr(unhindered, key.guarded)
	}
	// A contraction with too many results is computed in slices, or else inlined again.
	_, sliced := l.ContractionOf(used, e)
	if key.skippable || key.gainless || !analysis.Storable(used) || l.TooMany(used) && (!sliced || l.NoFuse) {
		return l.inside(e, key.guarded)
	}
	guard := l.And(reached, e.Cond())
	value := l.lifter(used, false).inside(l.ReduceLike(e, e.Body(), guard, e.Ranges()...), false)
	out := flow.Temp(l.origin.Variable+"."+e.Reduction.String(), e.Type, ir.Extents(used))
	return l.share(l.Define(out, used, value, l.origin.For(flow.ForReduction)), l.Vars(used))
}

// share adds n, unless the block has its value already, and returns the element at subs.
func (b *rewriter) share(n *flow.Node, subs []*ir.Expr) *ir.Expr {
	key := b.keyOf(n)
	if b.shared[key] == nil {
		b.block.Add(n)
		b.shared[key] = n
	}
	return b.LoadAll(b.shared[key].Results(), subs)
}

func (b *rewriter) keyOf(n *flow.Node) sharedKey {
	key := sharedKey{reduction: n.Reduction, value: n.Value, unit: n.Unit, workgroup: n.Workgroup}
	for _, extent := range n.Out.Shape {
		key.shape += fmt.Sprint(extent.ID, " ")
	}
	return key
}

// inside rewrites the parts of a reduction that stays where it is.
func (l *lifter) inside(e *ir.Expr, guarded bool) *ir.Expr {
	ranges := e.Ranges()
	// Joining tuples takes too much code to write out.
	simple := e.Body().Op != ir.OpTuple && e.Body().Has&ir.HasLoop == 0
	if simple && !l.findsScans && l.HasAtMost(ranges, l.unrollLimit()) {
		inner := l.lifter(slices.Concat(l.around, ranges), false)
		body := inner.expr(l.Masked(e), guarded)
		if points, _ := l.Fixed(ranges); points*analysis.Size(body) <= unrollSize && body.Has&ir.HasReduce == 0 {
			return l.WriteOut(l.CombinerOf(e), body, ranges)
		}
	}
	for i, r := range ranges {
		bounds := l.lifter(slices.Concat(l.around, ranges[:i]), false)
		ranges[i].Lo, ranges[i].Hi = bounds.expr(r.Lo, guarded), bounds.expr(r.Hi, guarded)
	}
	inner := l.lifter(slices.Concat(l.around, ranges), false)
	body, cond := inner.expr(e.Body(), guarded || e.Guards(0)), inner.expr(e.Cond(), guarded)
	if l.findsScans {
		return l.ReduceLike(e, body, cond, ranges...)
	}
	return l.ReduceOver(e, body, cond, ranges)
}

// unrollLimit is the most points of a reduction that is written out. One that stays whole can be forwarded within its row.
func (b *rewriter) unrollLimit() int {
	if b.FewestDispatches {
		return 1
	}
	return unrollPoints
}
