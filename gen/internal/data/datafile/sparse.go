package datafile

import (
	"bytes"
	"fmt"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// maxExpanded bounds the elements of a dense matrix made from a sparse one, and the rows of the reverse.
// A short file can claim either.
const maxExpanded = 1 << 28

// decodeMarket reads a Matrix Market file as a csr matrix.
func decodeMarket(data []byte, typ plan.Type) (*tensor.Tensor, error) {
	switch {
	case typ == plan.F32:
		return readMarket(data, typ, func(x float32) (uint64, error) { return tensor.FitFloat(typ, float64(x)) })
	case typ.IsFloat():
		return readMarket(data, typ, func(x float64) (uint64, error) { return tensor.FitFloat(typ, x) })
	case typ == plan.U64:
		return readMarket(data, typ, func(v uint64) (uint64, error) { return v, nil })
	}
	return readMarket(data, typ, func(v int64) (uint64, error) { return tensor.FitInt(typ, v) })
}

func readMarket[T sparse.Number](data []byte, typ plan.Type, fit func(T) (uint64, error)) (*tensor.Tensor, error) {
	m, err := sparse.ReadMatrixMarket[T](bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	t := tensor.New(typ, len(m.Values))
	t.Shape, t.Ptr, t.Col = []int{m.Rows, m.Cols}, m.Ptr, m.Col
	for row := range m.Rows {
		for k := int(m.Ptr[row]); k < int(m.Ptr[row+1]); k++ {
			value, err := fit(m.Values[k])
			if err != nil {
				return nil, fmt.Errorf("the entry (%d, %d): %w", row+1, m.Col[k]+1, err)
			}
			t.Set(k, value)
		}
	}
	return t, nil
}

// toDense expands a csr matrix. For a buffer of rank 1, a single row or column becomes a vector.
func toDense(m *tensor.Tensor, rank int) (*tensor.Tensor, error) {
	rows, cols := m.Shape[0], m.Shape[1]
	if tensor.Count(m.Shape) > maxExpanded {
		return nil, fmt.Errorf("a sparse matrix of shape %s is past the limit of %d elements for a dense buffer; declare it with format: csr",
			formatShape(m.Shape), maxExpanded)
	}
	t := tensor.New(m.Type, rows, cols)
	for row := range rows {
		for k := int(m.Ptr[row]); k < int(m.Ptr[row+1]); k++ {
			at := row*cols + int(m.Col[k])
			t.Set(at, addEntries(t.Type, t.At(at), m.At(k)))
		}
	}
	if rank == 1 && (rows == 1 || cols == 1) {
		t.Shape = []int{rows * cols}
	}
	return t, nil
}

func addEntries(typ plan.Type, a, b uint64) uint64 {
	switch {
	case typ == plan.Bool:
		return a | b
	case typ.IsFloat():
		return tensor.FromFloat(typ, tensor.Float(typ, a)+tensor.Float(typ, b))
	}
	return a + b
}

// toSparse keeps the elements of a dense matrix that are not zero.
func toSparse(t *tensor.Tensor) (*tensor.Tensor, error) {
	rows, cols := t.Shape[0], t.Shape[1]
	if rows > max(t.Len(), maxExpanded) {
		return nil, fmt.Errorf("%d empty rows are past the limit of %d", rows, maxExpanded)
	}
	m := &tensor.Tensor{Type: t.Type, Shape: t.Shape, Ptr: make([]int32, rows+1)}
	size := t.Type.Size()
	for row := range rows {
		for col := range cols {
			if at := row*cols + col; t.At(at) != 0 {
				m.Col, m.Data = append(m.Col, int32(col)), append(m.Data, t.Data[at*size:(at+1)*size]...)
			}
		}
		m.Ptr[row+1] = int32(len(m.Col))
	}
	return m, nil
}
