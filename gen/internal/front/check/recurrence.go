package check

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A recurrenceCheck follows one program, and looks for statements that were meant to run point after point.
//
//	y[0] = x[0]; y[i] = a * y[i-1] + x[i] for i in range(1, N)
//
// Such a statement reads its own target at the elements of other points, while those can only be zero.
type recurrenceCheck struct {
	*checker
	// uses counts the steps that name each rule. A rule with several may read what it assigned at another.
	uses map[*ir.Rule]int
	// filled has the buffers of which more than single elements may have been assigned.
	filled map[*ir.Buffer]bool
	// singles has the subscripts of the elements that have been assigned one by one.
	singles map[*ir.Buffer][][]*ir.Expr
	refused map[*ir.Stmt]bool
}

// recurrences checks all programs. A missing statement might have assigned anything, so it needs a spec without errors.
func (c *checker) recurrences() {
	if len(c.errs) > 0 {
		return
	}
	refused := map[*ir.Stmt]bool{}
	for _, program := range c.spec.Programs {
		r := &recurrenceCheck{c, map[*ir.Rule]int{}, map[*ir.Buffer]bool{}, map[*ir.Buffer][][]*ir.Expr{}, refused}
		eachRule(program.Steps, false, func(rule *ir.Rule, _ bool) { r.uses[rule]++ })
		eachRule(program.Steps, false, r.follow)
	}
}

// eachRule visits the rules of steps in order, and says of each whether a loop may repeat it.
func eachRule(steps []ir.Step, looped bool, visit func(rule *ir.Rule, looped bool)) {
	for _, step := range steps {
		switch step := step.(type) {
		case *ir.Rule:
			visit(step, looped)
		case *ir.Loop:
			eachRule(step.Steps, looped || !step.Count.IsInt(1), visit)
		}
	}
}

func (r *recurrenceCheck) follow(rule *ir.Rule, looped bool) {
	repeats := looped || r.uses[rule] > 1
	for _, s := range rule.Stmts {
		if s.Target.Role == plan.State || r.filled[s.Target] {
			continue
		}
		if subs, ok := r.singleElement(s, repeats); ok {
			r.singles[s.Target] = append(r.singles[s.Target], subs)
			continue
		}
		if r.filled[s.Target] = true; repeats || s.Along != nil || r.refused[s] || len(r.refused) == syntax.MaxErrors {
			continue
		}
		if load := r.recurrentRead(s); load != nil {
			r.refused[s] = true
			r.errs.Addf(s.Pos, "this is not a recurrence: a statement sees the values from before it, so %s is not the result of another point, "+
				"and nothing has assigned more than single elements of %s yet; to run it point after point, write its range as ordered, as in for i in ordered(N); "+
				"for a running total write a reduction, as in sum(x[k] for k in i + 1)", load, s.Target.Name)
		}
	}
}

// singleElement returns the subscripts of s if it assigns just one element, however often it runs.
func (r *recurrenceCheck) singleElement(s *ir.Stmt, repeats bool) (subs []*ir.Expr, ok bool) {
	for _, sub := range s.Subs {
		if repeats && sub.Has&(ir.HasLoad|ir.HasPass) != 0 {
			return nil, false
		}
		for _, over := range s.Ranges {
			if sub.Uses(over.Index) && (r.length(over) != 1 || repeats && over.Lo.Has&ir.HasPass != 0) {
				return nil, false
			}
		}
		subs = append(subs, r.canonical(sub).expr)
	}
	return subs, true
}

// endless is the length of a range that is not fixed.
const endless = math.MaxInt32

func (r *recurrenceCheck) length(over ir.Range) int64 {
	if length, fixed := r.exprs.Poly(over.Hi).Sub(r.exprs.Poly(over.Lo)).Const(); fixed {
		return length
	}
	return endless
}

// recurrentRead returns a load by which points of s read elements that other points write and no earlier statement did, or nil.
func (r *recurrenceCheck) recurrentRead(s *ir.Stmt) (found *ir.Expr) {
	// trailing has the indexes of reductions and loops whose points depend on those of the statement, as in "for k in i".
	trailing, indexes := map[*ir.Var]bool{}, ir.Indexes(s.Ranges)
	ir.Walk(func(e *ir.Expr) bool {
		var ranges []ir.Range
		switch {
		case e.Op == ir.OpReduce:
			ranges = e.Ranges()
		case e.Op == ir.OpLoop:
			ranges = []ir.Range{e.FuncLoop().Range}
		case e.Op == ir.OpLoad && e.Buffer == s.Target && found == nil && r.isRecurrent(s, e, trailing):
			found = e
		}
		for _, over := range ranges {
			filtered := e.Op == ir.OpReduce && e.Cond().Uses(over.Index) && e.Cond().UsesAny(indexes)
			trailing[over.Index] = filtered || over.Lo.UsesAny(indexes) || over.Hi.UsesAny(indexes)
		}
		return e.Has&ir.HasLoad != 0
	}, s.Value, s.Cond)
	return found
}

// An overlap is the elements along one axis that a statement both reads and writes.
type overlap struct {
	// count is at least their number, up to endless. If it is less than that, they lie from first to last.
	count, first, last int64
	// shifted says that a point reads those of other points.
	shifted bool
}

func (r *recurrenceCheck) isRecurrent(s *ir.Stmt, load *ir.Expr, trailing map[*ir.Var]bool) bool {
	var box []overlap
	elements, shifted := int64(1), false
	for axis, written := range s.Subs {
		o := r.overlap(written, load.Args[axis], s.Target.Shape[axis], s.Ranges, trailing)
		box, elements, shifted = append(box, o), min(elements*o.count, endless), shifted || o.shifted
	}
	for _, subs := range r.singles[s.Target] {
		if mayHold(box, subs) {
			elements--
		}
	}
	return shifted && elements > 0
}

func mayHold(box []overlap, subs []*ir.Expr) bool {
	for axis, sub := range subs {
		if at, fixed := sub.Int(); fixed && (at < box[axis].first || at > box[axis].last) {
			return false
		}
	}
	return true
}

// overlap compares the subscripts with which a statement over ranges writes and reads one axis.
func (r *recurrenceCheck) overlap(written, read, extent *ir.Expr, ranges []ir.Range, trailing map[*ir.Var]bool) overlap {
	indexes := ir.Indexes(ranges)
	o := overlap{count: endless, first: math.MinInt64, last: math.MaxInt64}
	if written.Type != plan.I32 || read.Type != plan.I32 {
		return o
	}
	at := r.exprs.Poly(r.canonical(written).expr)
	offset := r.withoutEdge(r.canonical(read).expr, extent).Sub(at)
	if !written.UsesAny(indexes) {
		if o.count = 1; len(offset) > 0 && len(read.Free) == 0 {
			o.count = 0
		}
		return o
	}
	parallel := !r.exprs.FromPoly(offset).UsesAny(indexes)
	o.shifted = parallel && len(offset) > 0 || !parallel && slices.ContainsFunc(read.Free, func(v *ir.Var) bool { return trailing[v] })
	if !parallel {
		offset = nil
	}
	if len(written.Free) == 1 {
		r.narrow(&o, at, offset, ranges[slices.Index(indexes, written.Free[0])])
	}
	return o
}

// narrow bounds the overlap of the subscripts at and at + offset, if they move by a fixed step along a range.
func (r *recurrenceCheck) narrow(o *overlap, at, offset ir.Poly, over ir.Range) {
	slope, rest, linear := at.Linear(r.exprs.Var(over.Index))
	step, fixed := slope.Const()
	if !linear || !fixed || step == 0 {
		return
	}
	lo, hi, stride := r.exprs.Poly(over.Lo), r.exprs.Poly(over.Hi), max(step, -step)
	span := hi.Sub(lo).Scale(stride)
	shift, fixed := offset.Const()
	switch {
	case r.neverNegative(offset.Sub(span)) || r.neverNegative(offset.Scale(-1).Sub(span)) || fixed && shift%stride != 0:
		o.count = 0
	case fixed && r.length(over) < endless:
		o.count = max(r.length(over)-max(shift, -shift)/stride, 0)
		if start, fixed := rest.Add(lo.Scale(step)).Const(); fixed {
			end := start + step*(r.length(over)-1)
			o.first, o.last = min(start, end)+max(shift, 0), max(start, end)+min(shift, 0)
		}
	}
}

// withoutEdge strips what only keeps a subscript inside its axis, as in max(i-1, 0) and (i+N-1) % N.
func (r *recurrenceCheck) withoutEdge(sub, extent *ir.Expr) ir.Poly {
	switch sub.Op {
	case ir.OpMin, ir.OpMax:
		last := r.exprs.FromPoly(r.exprs.Poly(extent).Sub(ir.ConstPoly(1)))
		if bound := slices.IndexFunc(sub.Args, func(e *ir.Expr) bool { return e.IsInt(0) || e == last }); bound >= 0 {
			return r.withoutEdge(sub.Args[1-bound], extent)
		}
	case ir.OpRem, ir.OpMod:
		if sub.Args[1] == extent {
			plain := r.exprs.Poly(sub.Args[0])
			if less := plain.Sub(r.exprs.Poly(extent)); len(less) < len(plain) || largest(less) < largest(plain) {
				return less
			}
			return plain
		}
	}
	return r.exprs.Poly(sub)
}
