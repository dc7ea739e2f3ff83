package flow

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

const (
	// A reduction of at most unrollPoints points is written out, unless that takes more than unrollSize nodes.
	unrollPoints = 27
	unrollSize   = 800
)

// A lifter gives a node of its own to each reduction that does not depend on all the indexes around it.
//
//	y[i, j] = x[i, j] - max(x[i, k] for k)    becomes    t[i] = max(x[i, k] for k); y[i, j] = x[i, j] - t[i]
type lifter struct {
	*builder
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
	kind            Kind
	op              ir.Op
	value           *ir.Expr
	shape           string
	unit, workgroup int
}

func (b *builder) lifter(around []ir.Range, always bool) *lifter {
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
	lazy := e.Op.IsLazy() || e.Op == ir.OpLoop
	for i, arg := range args {
		args[i] = inner.expr(arg, guarded || lazy && i > 0)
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
		skippable = skippable || !Regular(unused)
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
	// content says that it gains nothing by a node of its own.
	content bool
}

// place returns a reduction as a read of a scan, as a read of a node of its own, or where it is.
func (l *lifter) place(key placeKey, used []ir.Range) *ir.Expr {
	e, reached := key.e, key.reached
	if scanned := l.scan(e, used, key.skippable || !reached.IsBool(true)); scanned != nil {
		return scanned
	}
	if freed := l.freed(key, used); freed != e {
		return l.expr(freed, key.guarded)
	}
	if key.skippable || key.content || !Storable(used) || l.tooMany(used) {
		return l.inside(e, key.guarded)
	}
	guard := l.And(reached, e.Cond())
	value := l.lifter(used, false).inside(l.Reduce(e.Reduction, e.Body(), guard, e.Ranges()...), false)
	return l.share(l.Define(Temp(l.target+"."+e.Reduction.String(), e.Type, ir.Extents(used)), used, value, l.origin), l.Vars(used))
}

// tooMany reports whether a value for each point of ranges is more than a buffer can hold.
func (s *Spec) tooMany(ranges []ir.Range) bool {
	points, _ := s.Fixed(ranges)
	return points == math.MaxInt32
}

// share adds n, unless the block has its value already, and returns the element at subs.
func (b *builder) share(n *Node, subs []*ir.Expr) *ir.Expr {
	key := b.keyOf(n)
	if b.shared[key] == nil {
		b.add(n)
		b.shared[key] = n.Out
	}
	return b.Load(b.shared[key], subs...)
}

func (b *builder) keyOf(n *Node) sharedKey {
	key := sharedKey{kind: n.Kind, op: n.Op, value: n.Value, unit: n.Unit, workgroup: n.Workgroup}
	for _, extent := range n.Out.Shape {
		key.shape += fmt.Sprint(extent.ID, " ")
	}
	return key
}

// inside rewrites the parts of a reduction that stays where it is.
func (l *lifter) inside(e *ir.Expr, guarded bool) *ir.Expr {
	ranges := e.Ranges()
	if l.Within(ranges, l.unrollLimit()) && !e.Reduction.IsArg() && e.Body().Has&ir.HasLoop == 0 {
		inner := l.lifter(slices.Concat(l.around, ranges), false)
		body := inner.expr(l.masked(e), guarded)
		if points, _ := l.Fixed(ranges); points*Size(body) <= unrollSize && body.Has&ir.HasReduce == 0 {
			return l.unroll(e.Reduction.Combiner(), body, ranges, points)
		}
	}
	for i, r := range ranges {
		bounds := l.lifter(slices.Concat(l.around, ranges[:i]), false)
		ranges[i].Lo, ranges[i].Hi = bounds.expr(r.Lo, guarded), bounds.expr(r.Hi, guarded)
	}
	inner := l.lifter(slices.Concat(l.around, ranges), false)
	body, cond := inner.expr(e.Body(), guarded || !e.Cond().IsBool(true)), inner.expr(e.Cond(), guarded)
	return l.reduceOver(e.Reduction, body, cond, ranges)
}

// unrollLimit is the most points of a reduction that is written out. One that stays whole can be forwarded within its row.
func (b *builder) unrollLimit() int {
	if b.options.Frugal {
		return 1
	}
	return unrollPoints
}

// reduceOver is Reduce with shared indexes where it can have them, so that equal reductions are one expression.
func (s *Spec) reduceOver(reduction ir.Reduction, body, cond *ir.Expr, ranges []ir.Range) *ir.Expr {
	if !Regular(ranges) {
		return s.Reduce(reduction, body, cond, ranges...)
	}
	shared, coords := s.sharedRanges(true, ir.Extents(ranges))
	if len(shared) == 0 || body.UsesAny(ir.Indexes(shared)) || cond.UsesAny(ir.Indexes(shared)) {
		return s.Reduce(reduction, body, cond, ranges...)
	}
	at := s.onto(ranges, coords)
	return s.Reduce(reduction, at.Apply(body), at.Apply(cond), shared...)
}

// masked returns a reduction's body, with its identity at the points that do not take part.
func (s *Spec) masked(e *ir.Expr) *ir.Expr {
	return s.Select(e.Cond(), e.Body(), s.Identity(e.Reduction.Combiner(), e.Body().Type))
}

func (s *Spec) unroll(op ir.Op, body *ir.Expr, ranges []ir.Range, points int) *ir.Expr {
	result := s.Identity(op, body.Type)
	for point := range points {
		term := s.At(ranges, s.Unflatten(s.Int(int64(point)), ir.Extents(ranges))).Apply(body)
		if point == 0 {
			result = term
		} else {
			result = s.Apply(op, result, term)
		}
	}
	return result
}
