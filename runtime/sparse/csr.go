// Package sparse holds matrices in compressed sparse row form, as buffers with "format: csr" take them.
package sparse

import (
	"errors"
	"fmt"
	"math"
)

// ErrInvalid is wrapped by every error that says a matrix is malformed.
var ErrInvalid = errors.New("invalid sparse matrix")

// CSR is a matrix in compressed sparse row form. Row i has the entries k from Ptr[i] up to Ptr[i+1],
// each with the column Col[k] and the value Values[k]. A row's columns may come in any order, and repeated ones add.
type CSR[T any] struct {
	Rows, Cols int
	Ptr, Col   []int32
	Values     []T
}

// Validate reports the first way in which m is malformed.
func (m CSR[T]) Validate() error {
	if err := checkShape(m.Rows, m.Cols); err != nil {
		return err
	}
	switch {
	case len(m.Ptr)-1 != m.Rows:
		return invalid("ptr has %d elements, want %d for %d rows", len(m.Ptr), int64(m.Rows)+1, m.Rows)
	case len(m.Col) != len(m.Values):
		return invalid("col has %d elements, but there are %d values", len(m.Col), len(m.Values))
	case m.Ptr[0] != 0:
		return invalid("ptr starts at %d, want 0", m.Ptr[0])
	case int(m.Ptr[m.Rows]) != len(m.Col):
		return invalid("ptr ends at %d, want the number of entries, %d", m.Ptr[m.Rows], len(m.Col))
	}
	for i := range m.Rows {
		if m.Ptr[i+1] < m.Ptr[i] {
			return invalid("ptr falls from %d to %d at row %d", m.Ptr[i], m.Ptr[i+1], i)
		}
	}
	for k, j := range m.Col {
		if j < 0 || int(j) >= m.Cols {
			return invalid("col[%d] is %d, outside the %d columns", k, j, m.Cols)
		}
	}
	return nil
}

func checkShape(rows, cols int) error {
	if rows < 0 || cols < 0 || rows >= math.MaxInt32 || cols > math.MaxInt32 {
		return invalid("%d rows and %d columns, want from 0 to under 2^31 of each", rows, cols)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
