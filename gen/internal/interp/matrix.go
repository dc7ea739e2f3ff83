package interp

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
)

// A matrix is a csr buffer with each row sorted and its duplicates added, so that it reads like the dense one.
type matrix struct {
	rows, cols int64
	ptr, col   []int32
	values     []uint64
}

func newMatrix(t *tensor.Tensor) *matrix {
	m := &matrix{rows: int64(t.Shape[0]), cols: int64(t.Shape[1]), ptr: make([]int32, len(t.Ptr))}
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

// sparseFactor returns a read of a csr buffer at column index that is a factor of e, or nil.
func sparseFactor(e *ir.Expr, index *ir.Var) (factor *ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		switch e.Op {
		case ir.OpLoad:
			if e.Buffer.Entries != nil && e.Args[1].Var == index && !e.Args[0].Uses(index) {
				factor = e
			}
		case ir.OpDiv:
			if numerator := sparseFactor(e.Args[0], index); numerator != nil {
				factor = numerator
			}
		case ir.OpMul, ir.OpNeg, ir.OpConvert:
			return factor == nil
		}
		return false
	}, e)
	return factor
}

// storedColumns returns a function that calls visit at those points of s where factor has an entry.
// Where factor would be read outside its matrix it visits all points, and leaves the matter to the read and its guards.
func (c *compiler) storedColumns(s span, factor *ir.Expr, visit func()) func() {
	m, subscript, everyColumn := c.matrix(factor.Buffer), c.compile(factor.Args[0]), c.each(s, visit)
	return func() {
		lo, hi := s.bounds()
		if lo >= hi || c.err != nil {
			return
		}
		row := tensor.Int(factor.Args[0].Type, subscript())
		if c.err != nil {
			// The sum's condition may guard the subscript.
			c.err, row = c.ctx.Err(), -1
			c.epoch++
		}
		if row < 0 || row >= m.rows || lo < 0 || hi > m.cols {
			everyColumn()
			return
		}
		for _, column := range m.columns(row) {
			if k := int64(column); lo <= k && k < hi && c.running() {
				s.set(k)
				visit()
			}
		}
	}
}
