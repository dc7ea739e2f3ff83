package compute

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// A Sparse is a csr buffer of an instance. It starts with no entries.
type Sparse[T Element] struct{ handle }

// SparseOf returns the csr buffer with a name. If there is none with elements of type T, its Write fails.
func SparseOf[T Element](in *Instance, name string) *Sparse[T] {
	s := &Sparse[T]{in.findSparse(name)}
	if s.err == nil {
		s.err = checkElement[T](name, in.plan.Buffers[in.plan.Sparse[s.index].Values].Type)
	}
	return s
}

func (in *Instance) findSparse(name string) handle {
	h := handle{in: in, index: slices.IndexFunc(in.plan.Sparse, func(s plan.Sparse) bool { return s.Name == name })}
	if h.index < 0 {
		h.err = invalid("%s has no csr buffer %q", in.plan.Name, name)
	}
	return h
}

// Write validates m and replaces the matrix, which may have any number of entries.
func (s *Sparse[T]) Write(m sparse.CSR[T]) error {
	return s.writeSparse(pattern{Rows: m.Rows, Cols: m.Cols, Ptr: m.Ptr, Col: m.Col}, bytesOf(m.Values))
}

// WriteSparseBytes is Sparse.Write for a csr buffer of any type, given the stored bytes of its values.
func WriteSparseBytes(in *Instance, name string, rows, cols int, ptr, col []int32, values []byte) error {
	return in.findSparse(name).writeSparse(pattern{Rows: rows, Cols: cols, Ptr: ptr, Col: col}, values)
}

// A pattern is a matrix without its values.
type pattern = sparse.CSR[struct{}]

func (h handle) writeSparse(m pattern, values []byte) error {
	if h.err != nil {
		return h.err
	}
	in, s := h.in, &h.in.plan.Sparse[h.index]
	if err := in.enterAlone(); err != nil {
		return err
	}
	defer in.leave()
	defer in.comeBack()
	return in.writeMatrix(s, m, values)
}

// checkSparse says why m and values cannot be the contents of s.
func (in *Instance) checkSparse(s *plan.Sparse, m pattern, values []byte) error {
	if rows, cols := s.Rows.Eval(&in.env), s.Cols.Eval(&in.env); int64(m.Rows) != rows || int64(m.Cols) != cols {
		return invalid("buffer %s is %d by %d, but the matrix is %d by %d", s.Name, rows, cols, m.Rows, m.Cols)
	}
	t := in.plan.Buffers[s.Values].Type
	if len(values)%t.Size() != 0 {
		return invalid("buffer %s: %d bytes are not a whole number of %s values", s.Name, len(values), t)
	}
	m.Values = make([]struct{}, len(values)/t.Size())
	if err := m.Validate(); err != nil {
		return fmt.Errorf("%w: buffer %s: %w", ErrInvalid, s.Name, err)
	}
	return nil
}

// A matrix is a csr matrix with the stored bytes of its values.
type matrix struct {
	ptr, col []int32
	values   []byte
}

// storeMatrix binds in.dims, in which it sets the number of entries, and writes a valid matrix.
func (in *Instance) storeMatrix(s *plan.Sparse, m matrix) error {
	in.dims[s.Entries] = int64(len(m.col))
	if err := in.bind(in.dims); err != nil {
		return err
	}
	return in.fillMatrix(s, m)
}

// fillMatrix writes a valid matrix that has as many entries as the dims say.
func (in *Instance) fillMatrix(s *plan.Sparse, m matrix) error {
	// Kernels trust the row pointers, so the matrix stays empty until all else has arrived.
	in.emptyMatrix(s)
	if err := in.write(s.Col, 0, bytesOf(m.col)); err != nil {
		return err
	}
	if err := in.write(s.Values, 0, m.values); err != nil {
		return err
	}
	if s.Transposed != nil {
		_, cols := in.sparseShape(s, in.binding.Dims)
		if err := in.fillMatrix(s.Transposed, m.transpose(int(cols), in.plan.Buffers[s.Values].Type.Size())); err != nil {
			return err
		}
	}
	err := in.write(s.Ptr, 0, bytesOf(m.ptr))
	if err != nil {
		in.emptyMatrix(s)
	}
	return err
}

// emptyMatrix makes every row of a matrix and of its transpose empty.
func (in *Instance) emptyMatrix(s *plan.Sparse) {
	for ; s != nil; s = s.Transposed {
		in.discard(s.Ptr)
	}
}

// transpose returns the transpose of m, which has cols columns. Size is that of a value.
func (m matrix) transpose(cols, size int) matrix {
	switch size {
	case 1:
		return transposeAs[uint8](m, cols)
	case 2:
		return transposeAs[uint16](m, cols)
	case 4:
		return transposeAs[uint32](m, cols)
	}
	return transposeAs[uint64](m, cols)
}

func transposeAs[T Element](m matrix, cols int) matrix {
	t := sparse.CSR[T]{Rows: len(m.ptr) - 1, Cols: cols, Ptr: m.ptr, Col: m.col, Values: elementsOf[T](m.values)}.Transpose()
	return matrix{t.Ptr, t.Col, bytesOf(t.Values)}
}
