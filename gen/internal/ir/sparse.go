package ir

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// Stored returns the Hi of a range over the entries that a csr buffer stores in a row.
func (t *Table) Stored(matrix *Buffer, row *Expr) *Expr {
	return t.Intern(Expr{Op: OpStored, Type: plan.I32, Buffer: matrix, Args: []*Expr{row}})
}

// StoredInColumn is Stored for a column.
func (t *Table) StoredInColumn(matrix *Buffer, column *Expr) *Expr {
	return t.Intern(Expr{Op: OpStored, Type: plan.I32, Buffer: matrix, Args: []*Expr{column}, Bits: 1})
}

// LineAxis returns the axis on which a stored range stays in one place: 0 for a row, and 1 for a column.
func (r Range) LineAxis() int { return int(r.Hi.Bits) }

// IsStored reports whether r runs over the stored entries of a row or a column.
func (r Range) IsStored() bool { return r.Hi.Op == OpStored }

// IsSparse reports whether e reads a csr buffer.
func (e *Expr) IsSparse() bool { return e.Op == OpLoad && e.Buffer.Entries != nil }

// IsEntry reports whether a load is the entry that the stored range r has reached, and so not the sum of its duplicates.
func (r Range) IsEntry(load *Expr) bool {
	return load.Buffer == r.Hi.Buffer && load.Args[1-r.LineAxis()].Var == r.Index && load.Args[r.LineAxis()] == r.Hi.Args[0]
}

// A SparseSum is a sum that needs only the stored entries of one line of a matrix: a row, or a column if Transposed.
type SparseSum struct {
	Factor     *Expr
	Transposed bool
	// Over is the range along the line. Inner has the ranges that depend on its index, and Outer the others.
	Over         Range
	Outer, Inner []Range
}

// Line returns the subscript that picks the line.
func (s *SparseSum) Line() *Expr {
	if s.Transposed {
		return s.Factor.Args[1]
	}
	return s.Factor.Args[0]
}

// SparseSum returns nil unless e is a sum with a csr factor that one of its indexes subscripts alone. It prefers rows to columns.
func (e *Expr) SparseSum() *SparseSum {
	if e.Op != OpReduce || e.Reduction != Sum || e.Body().Has&HasLoad == 0 {
		return nil
	}
	factors, ranges := sparseFactors(e.Body()), e.Ranges()
	for _, axis := range []int{1, 0} {
		for _, factor := range factors {
			at := slices.Index(e.Bound, factor.Args[axis].Var)
			if at < 0 || ranges[at].IsStored() {
				continue
			}
			s := &SparseSum{Factor: factor, Transposed: axis == 0, Over: ranges[at], Outer: slices.Clone(ranges[:at])}
			dependent := []*Var{s.Over.Index}
			for _, r := range ranges[at+1:] {
				if r.Lo.UsesAny(dependent) || r.Hi.UsesAny(dependent) {
					s.Inner, dependent = append(s.Inner, r), append(dependent, r.Index)
				} else {
					s.Outer = append(s.Outer, r)
				}
			}
			if !s.Line().UsesAny(dependent) {
				return s
			}
		}
	}
	return nil
}

// sparseFactors returns the reads of csr buffers in which a product is linear.
func sparseFactors(product *Expr) (factors []*Expr) {
	seen := map[*Expr]bool{}
	var visit func(e *Expr)
	visit = func(e *Expr) {
		if seen[e] || e.Has&HasLoad == 0 {
			return
		}
		if seen[e] = true; e.IsSparse() {
			factors = append(factors, e)
		}
		for _, arg := range e.Args[:e.LinearOperands()] {
			visit(arg)
		}
	}
	visit(product)
	return factors
}

// LinearOperands returns the number of leading operands for each of which e may be applied to duplicate entries before they are added.
func (e *Expr) LinearOperands() int {
	switch e.Op {
	case OpMul:
		return 2
	case OpNeg:
		return 1
	case OpDiv:
		if e.Type.IsFloat() {
			return 1
		}
	case OpConvert:
		if to := e.Stored; to == to.Value() && (to.IsFloat() || to.IsInteger() && e.Args[0].Type.IsInteger()) {
			return 1
		}
	}
	return 0
}
