package compute

import (
	"cmp"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// A trimmedMatrix is what a resize leaves of a csr buffer that loses columns.
type trimmedMatrix struct {
	of *plan.Sparse
	matrix
}

// countKeptEntries sets the number of entries in dims to those that each matrix keeps, which is none if it is emptied.
// It returns the new contents of those that lose columns, or whose transposes do; the others keep their leading entries in place.
func (in *Instance) countKeptEntries(dims []int64, emptied func(*plan.Sparse) bool) (trimmed []trimmedMatrix, err error) {
	for i := range in.plan.Sparse {
		s := &in.plan.Sparse[i]
		rows, cols := in.sparseShape(s, in.binding.Dims)
		newRows, newCols := in.sparseShape(s, dims)
		switch {
		case emptied(s) || dims[s.Entries] == 0:
			dims[s.Entries] = 0
		case newCols < cols || newRows < rows && s.Transposed != nil:
			m, err := in.readMatrix(s)
			// With the mailbox in hand, writing the matrix back cannot run out of memory.
			if err = cmp.Or(err, in.reserveMailbox()); err != nil {
				return nil, err
			}
			m = m.trim(min(rows, newRows), newCols, in.plan.Buffers[s.Values].Type.Size())
			trimmed, dims[s.Entries] = append(trimmed, trimmedMatrix{s, m}), int64(len(m.col))
		case newRows < rows:
			if err := in.read(s.Ptr, 4*newRows, bytesOf(in.entries[:])); err != nil {
				return nil, err
			}
			dims[s.Entries] = int64(in.entries[0])
		}
	}
	return trimmed, nil
}

func (in *Instance) readMatrix(s *plan.Sparse) (matrix, error) {
	m := matrix{make([]int32, in.region(s.Ptr).Size/4), make([]int32, in.region(s.Col).Size/4), make([]byte, in.region(s.Values).Size)}
	return m, cmp.Or(in.read(s.Ptr, 0, bytesOf(m.ptr)), in.read(s.Col, 0, bytesOf(m.col)), in.read(s.Values, 0, m.values))
}

// trim returns the leading rows of m, without their entries from column cols on. Size is that of a value.
func (m matrix) trim(rows, cols int64, size int) matrix {
	kept := matrix{ptr: make([]int32, 1, rows+1)}
	for row := range rows {
		for entry := int(m.ptr[row]); entry < int(m.ptr[row+1]); entry++ {
			if int64(m.col[entry]) < cols {
				kept.col, kept.values = append(kept.col, m.col[entry]), append(kept.values, m.values[entry*size:][:size]...)
			}
		}
		kept.ptr = append(kept.ptr, int32(len(kept.col)))
	}
	return kept
}

// fitMatrices completes a resize from old: a matrix without entries is all zero, and new rows are empty.
func (in *Instance) fitMatrices(old *binding, trimmed []trimmedMatrix) error {
	for _, m := range trimmed {
		if err := in.fillMatrix(m.of, m.matrix); err != nil {
			return err
		}
	}
	for i := range in.plan.Sparse {
		for s := &in.plan.Sparse[i]; s != nil; s = s.Transposed {
			entries, ptr, had := in.binding.Dims[s.Entries], in.region(s.Ptr), old.Buffers[s.Ptr].Bytes
			if entries == 0 {
				in.discard(s.Ptr)
			} else if ptr.Size > had && in.slots[s.Ptr].valid == had {
				in.transfer(backend.Op{Kind: backend.Fill, To: ptr.Slice(had, ptr.Size-had), Word: uint32(entries)})
				in.slots[s.Ptr].valid = ptr.Size
			}
		}
	}
	return nil
}

func (in *Instance) sparseShape(s *plan.Sparse, dims []int64) (rows, cols int64) {
	env := plan.Env{Dims: dims}
	return max(s.Rows.Eval(&env), 0), s.Cols.Eval(&env)
}
