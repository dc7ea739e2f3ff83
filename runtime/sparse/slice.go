package sparse

// Slice returns the rows from lo up to hi of a valid matrix, such as the block that an MPI
// rank writes. The columns keep their numbers, and the entries are shared with m.
func (m CSR[T]) Slice(lo, hi int) CSR[T] {
	first, end := m.Ptr[lo], m.Ptr[hi]
	ptr := make([]int32, hi-lo+1)
	for i := range ptr {
		ptr[i] = m.Ptr[lo+i] - first
	}
	return CSR[T]{Rows: hi - lo, Cols: m.Cols, Ptr: ptr, Col: m.Col[first:end:end], Values: m.Values[first:end:end]}
}
