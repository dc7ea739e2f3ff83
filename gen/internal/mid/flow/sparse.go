package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A sum along a column of a csr buffer runs along a row of its transpose, which the runtime stores beside it. Unlike
// a scatter that needs no atomics, repeats bit for bit, and can stand anywhere in an expression.

// Sparse is the homes of a csr buffer's parts, or of those of its transpose.
type Sparse struct {
	Source           *ir.Buffer
	Shape            []*ir.Expr
	Ptr, Col, Values *ir.Buffer
	Transposed       bool
}

type sparseKey struct {
	source     *ir.Buffer
	transposed bool
}

func (s *Spec) addSparse(source *ir.Buffer, shape []*ir.Expr, transposed bool) {
	name, role := source.Name, plan.In
	if transposed {
		name, role, shape = name+".transposed", plan.Hidden, []*ir.Expr{shape[1], shape[0]}
	}
	part := func(suffix string, t ir.Type, extent *ir.Expr) *ir.Buffer {
		home := &ir.Buffer{Name: name + suffix, Pos: source.Pos, Type: t, Role: role, Shape: []*ir.Expr{extent}}
		s.Homes = append(s.Homes, home)
		return home
	}
	entries := s.Dim(source.Entries)
	parts := Sparse{source, shape, part(".ptr", plan.I32, s.Plus(shape[0], 1)), part(".col", plan.I32, entries), part(".values", source.Type, entries), transposed}
	// The runtime validates a matrix when it is written.
	s.LimitElements(parts.Ptr, s.Int(0), s.Plus(entries, 1))
	s.LimitElements(parts.Col, s.Int(0), shape[1])
	s.sparse[sparseKey{source, transposed}] = parts
	s.Sparse = append(s.Sparse, parts)
}

// findTransposed adds the csr buffers that steps sum along columns to found.
func findTransposed(steps []ir.Step, found map[*ir.Buffer]bool) {
	ir.Walk(func(e *ir.Expr) bool {
		if sum := e.SparseSum(); sum != nil && sum.Transposed {
			found[sum.Factor.Buffer] = true
		}
		if e.Op == ir.OpReduce {
			for _, r := range e.Ranges() {
				if r.IsStored() && r.LineAxis() == 1 {
					found[r.Hi.Buffer] = true
				}
			}
		}
		return e.Has&ir.HasReduce != 0
	}, evaluated(steps)...)
}

// An entry is the value that a stored range of the source has reached.
type entry struct {
	over  ir.Range
	value *ir.Expr
}

// sparseRow returns the range of a row's stored entries, and each one's value and column. A row outside the matrix is empty.
func (t *translator) sparseRow(parts Sparse, row *ir.Expr) (entries ir.Range, value, col *ir.Expr) {
	lo, hi := t.Load(parts.Ptr, row), t.Load(parts.Ptr, t.Plus(row, 1))
	k := t.LoopIndex("entry", lo, hi)
	return ir.Range{Index: k.Var, Lo: lo, Hi: hi}, t.Load(parts.Values, k), t.Load(parts.Col, k)
}

// sparseElement returns the entry in hand if e reads that, and otherwise searches e's row.
func (t *translator) sparseElement(e *ir.Expr) *ir.Expr {
	if at := slices.IndexFunc(t.entries, func(in entry) bool { return in.over.IsEntry(e) }); at >= 0 {
		return t.entries[at].value
	}
	parts, col, row := t.sparse[sparseKey{e.Buffer, false}], t.narrow(t.expr(e.Args[1])), t.narrow(t.expr(e.Args[0]))
	entries, value, at := t.sparseRow(parts, row)
	return t.checked(t.InsideAll([]*ir.Expr{row, col}, parts.Shape), t.Reduce(ir.Sum, value, t.Eq(at, col), entries), plan.BadRead, e.Buffer.Name)
}

// bindStored adds a stored range to a domain.
func (t *translator) bindStored(d *domain, source ir.Range) {
	parts, row := t.sparse[sparseKey{source.Hi.Buffer, source.LineAxis() == 1}], t.narrow(t.expr(source.Hi.Args[0]))
	entries, value, col := t.sparseRow(parts, row)
	t.vars[source.Index], t.entries = col, append(t.entries, entry{source, value})
	if outside := t.Not(t.Inside(row, parts.Shape[0])); !outside.IsBool(false) {
		d.rows = append(d.rows, rowCheck{t.Somewhere(outside, d.ranges), parts.Source})
	}
	d.ranges, d.most = append(d.ranges, entries), d.most*float64(t.Greatest(entries.Hi))
}

// A rowCheck says when a stored range is of a row that its matrix lacks.
type rowCheck struct {
	outside *ir.Expr
	matrix  *ir.Buffer
}

// sparseSum returns a sum with a sparse factor as a sum over stored entries.
func (t *translator) sparseSum(e *ir.Expr, sum *ir.SparseSum) *ir.Expr {
	outer := t.domainOf(e, sum.Outer)
	parts, line := t.sparse[sparseKey{sum.Factor.Buffer, sum.Transposed}], t.narrow(t.expr(sum.Line()))
	entries, value, at := t.sparseRow(parts, line)
	t.vars[sum.Over.Index] = at
	lo, hi := t.expr(sum.Over.Lo), t.expr(sum.Over.Hi)
	inner := t.domainOf(e, sum.Inner)
	wanted, cond := t.And(t.Apply(ir.OpLe, lo, at), t.Apply(ir.OpLt, at, hi)), t.expr(e.Cond())
	// A line outside the matrix is no fault where the spec would read none of it.
	harmless := t.Or(t.Inside(line, parts.Shape[0]), t.Not(t.Less(lo, hi)))
	if !cond.Uses(entries.Index) && !cond.UsesAny(ir.Indexes(inner.ranges)) {
		harmless = t.Or(harmless, t.Not(cond))
	}
	sumOf := func(term *ir.Expr) *ir.Expr {
		total := t.Reduce(ir.Sum, term, t.And(wanted, cond), entries)
		if len(sum.Inner) > 0 {
			total = t.Reduce(ir.Sum, t.countable(inner, t.over(inner, ir.Sum, term, cond)), wanted, entries)
		}
		total = t.checked(harmless, total, plan.BadRead, sum.Factor.Buffer.Name)
		if len(sum.Outer) == 0 {
			return total
		}
		return t.over(outer, ir.Sum, total, t.Bool(true))
	}
	// The factor uses this sum's index, so it occurs nowhere else.
	t.done[sum.Factor] = value
	term := t.expr(e.Body())
	if e.Counts() {
		return t.countable(outer, t.fits(sumOf(term), sumOf(t.Convert(plan.F32, term))))
	}
	return t.countable(outer, sumOf(term))
}
