package interp

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// A matrix is a csr buffer with each row sorted and its duplicates added, so that it reads like the dense one.
type matrix struct {
	rows, cols int64
	ptr, col   []int32
	values     []uint64
	// given has the entries as they are stored.
	given *tensor.Tensor
	// transposed is made on first use.
	transposed *matrix
}

func newMatrix(t *tensor.Tensor) *matrix {
	m := &matrix{rows: int64(t.Shape[0]), cols: int64(t.Shape[1]), ptr: make([]int32, len(t.Ptr)), given: t}
	add := binaryOp(ir.OpAdd, t.Type.Value())
	var entries []int
	for row := range m.rows {
		entries = entries[:0]
		for k := t.Ptr[row]; k < t.Ptr[row+1]; k++ {
			entries = append(entries, int(k))
		}
		slices.SortStableFunc(entries, func(a, b int) int { return cmp.Compare(t.Col[a], t.Col[b]) })
		for i, k := range entries {
			if last := len(m.col) - 1; i > 0 && m.col[last] == t.Col[k] {
				m.values[last] = add(m.values[last], t.At(k))
			} else {
				m.col, m.values = append(m.col, t.Col[k]), append(m.values, t.At(k))
			}
		}
		m.ptr[row+1] = int32(len(m.col))
	}
	return m
}

// matrix returns the contents of a csr buffer, which has no entries unless some were given.
func (m *machine) matrix(b *ir.Buffer) *matrix {
	if m.matrices[b] == nil {
		shape := Shape(b, m.dims)
		m.matrices[b] = newMatrix(&tensor.Tensor{Type: b.Type, Shape: shape, Ptr: make([]int32, shape[0]+1)})
	}
	return m.matrices[b]
}

// columns returns the columns in which a row has entries.
func (m *matrix) columns(row int64) []int32 { return m.col[m.ptr[row]:m.ptr[row+1]] }

// at returns the element at a row-major offset.
func (m *matrix) at(offset int64) uint64 {
	row := offset / m.cols
	if k, found := slices.BinarySearch(m.columns(row), int32(offset%m.cols)); found {
		return m.values[int(m.ptr[row])+k]
	}
	return 0
}

// storedAlong returns the entries as they are stored, by rows or by columns. Each value is an entry's number in given.
func (m *matrix) storedAlong(axis int) sparse.CSR[int32] {
	lines := sparse.CSR[int32]{Rows: int(m.rows), Cols: int(m.cols), Ptr: m.given.Ptr, Col: m.given.Col, Values: make([]int32, len(m.given.Col))}
	for k := range lines.Values {
		lines.Values[k] = int32(k)
	}
	if axis == 1 {
		return lines.Transpose()
	}
	return lines
}

// transpose returns a matrix of which only the columns may be asked.
func (m *matrix) transpose() *matrix {
	if m.transposed == nil {
		pattern := sparse.CSR[uint64]{Rows: int(m.rows), Cols: int(m.cols), Ptr: m.ptr, Col: m.col, Values: m.values}.Transpose()
		m.transposed = &matrix{rows: m.cols, cols: m.rows, ptr: pattern.Ptr, col: pattern.Col}
	}
	return m.transposed
}

// alongLine returns a function that calls visit at those points of s where the factor of a sum has an entry.
// Where the factor would be read outside its matrix it visits all points, and leaves the matter to the read and its guards.
func (c *compiler) alongLine(s span, sum *ir.SparseSum, visit func()) func() {
	m, subscript, everyPoint := c.matrix(sum.Factor.Buffer), c.compile(sum.Line()), c.each(s, visit)
	if sum.Transposed {
		m = m.transpose()
	}
	return func() {
		lo, hi := s.bounds()
		if lo >= hi || c.err != nil {
			return
		}
		line := tensor.Int(sum.Line().Type, subscript())
		if c.err != nil {
			// The sum's condition may guard the subscript.
			c.err, line = c.ctx.Err(), -1
			c.epoch++
		}
		if line < 0 || line >= m.rows || lo < 0 || hi > m.cols {
			everyPoint()
			return
		}
		for _, column := range m.columns(line) {
			if k := int64(column); lo <= k && k < hi && c.running() {
				s.set(k)
				visit()
			}
		}
	}
}

// The cell of a stored range's index has the entry's number above its column, so that what is remembered tells duplicates apart.
const entryShift = 32

// storedRange compiles r, and returns what makes a function that calls visit at each of its entries.
func (c *compiler) storedRange(r ir.Range) func(visit func()) func() {
	b, sub := r.Hi.Buffer, r.Hi.Args[0]
	m, subscript, index := c.matrix(b).storedAlong(r.LineAxis()), c.compile(sub), cell(c.vars, r.Index)
	c.stored[r.Index] = r
	return func(visit func()) func() {
		return func() {
			row := tensor.Int(sub.Type, subscript())
			if row < 0 || row >= int64(m.Rows) {
				c.fault(plan.BadRead, b.Name)
				return
			}
			for k := m.Ptr[row]; k < m.Ptr[row+1] && c.running(); k++ {
				*index = uint64(m.Values[k])<<entryShift | uint64(m.Col[k])
				visit()
			}
		}
	}
}

// ofEntry returns the value of e if it is the column or the value of the entry that a stored range has reached, and else nil.
func (c *compiler) ofEntry(e *ir.Expr) value {
	if _, ok := c.stored[e.Var]; ok {
		at := cell(c.vars, e.Var)
		return func() uint64 { return uint64(uint32(*at)) }
	}
	if !e.IsSparse() {
		return nil
	}
	for _, sub := range e.Args {
		if r, ok := c.stored[sub.Var]; ok && r.IsEntry(e) {
			at, given := cell(c.vars, r.Index), c.matrix(e.Buffer).given
			return func() uint64 { return given.At(int(*at >> entryShift)) }
		}
	}
	return nil
}
