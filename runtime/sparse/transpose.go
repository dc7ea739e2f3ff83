package sparse

// Transpose returns the transpose of a valid matrix, in time linear in its entries and columns. It shares no memory with m.
// Every entry is kept, zeros and duplicates too. Each row's columns ascend, and duplicates keep their order.
func (m CSR[T]) Transpose() CSR[T] {
	t := CSR[T]{Rows: m.Cols, Cols: m.Rows, Ptr: make([]int32, m.Cols+1), Col: make([]int32, len(m.Col)), Values: make([]T, len(m.Values))}
	// next starts as each new row's first place, and so ends as the next row's.
	next := t.Ptr[1:]
	for _, j := range m.Col {
		next[j]++
	}
	var start int32
	for j, count := range next {
		next[j], start = start, start+count
	}
	for i := range m.Rows {
		for k := m.Ptr[i]; k < m.Ptr[i+1]; k++ {
			at := &next[m.Col[k]]
			t.Col[*at], t.Values[*at] = int32(i), m.Values[k]
			*at++
		}
	}
	return t
}
