package sparse

import (
	"cmp"
	"math"
	"slices"
)

// Number is an element type whose values can be added.
type Number interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | float32 | float64
}

// A Builder makes a CSR from triplets of row, column and value, given in any order.
type Builder[T Number] struct {
	rows, cols int
	triplets   []triplet[T]
	err        error
}

type triplet[T Number] struct {
	row, col int32
	value    T
}

// NewBuilder returns a builder of a matrix that has no entries yet.
func NewBuilder[T Number](rows, cols int) *Builder[T] {
	return &Builder[T]{rows: rows, cols: cols, err: checkShape(rows, cols)}
}

// Add adds value to an element; rows and columns count from 0. Build reports an element outside the matrix.
func (b *Builder[T]) Add(row, col int, value T) {
	switch {
	case b.err != nil:
	case row < 0 || row >= b.rows || col < 0 || col >= b.cols:
		b.err = invalid("the entry (%d, %d) is outside the %d by %d matrix", row, col, b.rows, b.cols)
	case len(b.triplets) == math.MaxInt32:
		b.err = invalid("more than 2^31-1 entries")
	default:
		b.triplets = append(b.triplets, triplet[T]{int32(row), int32(col), value})
	}
}

// Build returns the matrix so far. Each row has its columns once, in ascending order; an entry that is 0 is kept.
func (b *Builder[T]) Build() (CSR[T], error) {
	if b.err != nil {
		return CSR[T]{}, b.err
	}
	sorted, ends := b.byRow()
	m := CSR[T]{Rows: b.rows, Cols: b.cols, Ptr: make([]int32, b.rows+1), Col: make([]int32, 0, len(sorted)), Values: make([]T, 0, len(sorted))}
	var start int32
	for i, end := range ends {
		row := sorted[start:end]
		slices.SortStableFunc(row, func(x, y triplet[T]) int { return cmp.Compare(x.col, y.col) })
		for k, t := range row {
			if k > 0 && t.col == row[k-1].col {
				m.Values[len(m.Values)-1] += t.value
			} else {
				m.Col, m.Values = append(m.Col, t.col), append(m.Values, t.value)
			}
		}
		m.Ptr[i+1], start = int32(len(m.Col)), end
	}
	return m, nil
}

// byRow returns the triplets after a counting sort on their rows, and where each row ends.
func (b *Builder[T]) byRow() (sorted []triplet[T], ends []int32) {
	next := make([]int32, b.rows+1)
	for _, t := range b.triplets {
		next[t.row+1]++
	}
	for i := range b.rows {
		next[i+1] += next[i]
	}
	sorted = make([]triplet[T], len(b.triplets))
	for _, t := range b.triplets {
		sorted[next[t.row]] = t
		next[t.row]++
	}
	return sorted, next[:b.rows]
}
