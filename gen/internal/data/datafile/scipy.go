package datafile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// isSparse reports whether f has the arrays that scipy.sparse.save_npz writes, in any of its formats.
func (f npzFile) isSparse() bool {
	has := func(name string) bool { return slices.Contains(f.names, name) }
	return has("format") && has("shape") && has("data") && (has("indices") || has("row") || has("coords") || has("offsets"))
}

// sparse reads a csr, csc or coo matrix as a csr one.
func (f npzFile) sparse(typ plan.Type) (*tensor.Tensor, error) {
	layout, err := decodeMember(f, "format", decodeWord)
	if err != nil {
		return nil, err
	}
	indexArrays, ok := map[string][2]string{"csr": {"indptr", "indices"}, "csc": {"indptr", "indices"}, "coo": {"row", "col"}}[layout]
	if !ok {
		return nil, fmt.Errorf("found a sparse matrix in the format %s, want csr, csc or coo; convert it with tocsr()", number.Quote(layout))
	}
	shape, shapeErr := decodeMember(f, "shape", decodeIndexes)
	major, majorErr := decodeMember(f, indexArrays[0], decodeIndexes)
	minor, minorErr := decodeMember(f, indexArrays[1], decodeIndexes)
	values, valuesErr := decodeMember(f, "data", func(data []byte) (*tensor.Tensor, error) { return decodeNPY(data, typ) })
	if err := cmp.Or(shapeErr, majorErr, minorErr, valuesErr); err != nil {
		return nil, err
	}
	if len(shape) != 2 {
		return nil, fmt.Errorf("found a sparse array of %d axes, want rows and columns", len(shape))
	}
	rows, cols := int(shape[0]), int(shape[1])
	if layout == "coo" {
		return fromTriplets(rows, cols, major, minor, values)
	}
	m := &tensor.Tensor{Type: typ, Shape: []int{rows, cols}, Data: values.Data, Ptr: major, Col: minor}
	if layout == "csr" {
		return m, m.ValidateSparse()
	}
	// The arrays of a csc matrix are those of its transpose as a csr one.
	slices.Reverse(m.Shape)
	if err := m.ValidateSparse(); err != nil {
		return nil, fmt.Errorf("the transpose of its csc matrix: %w", err)
	}
	return fromTriplets(rows, cols, minor, expandPointers(major), values)
}

// decodeWord reads a .npy file that holds one short ASCII string, as bytes or as UTF-32.
func decodeWord(data []byte) (string, error) {
	_, body, err := parseNPY(data)
	return strings.ReplaceAll(string(body), "\x00", ""), err
}

// decodeIndexes reads a .npy file of int32 or int64. Its result is never nil.
func decodeIndexes(data []byte) ([]int32, error) {
	typ := plan.I32
	if header, _, err := parseNPY(data); err == nil && header.code == dtypes[plan.I64].code {
		typ = plan.I64
	}
	t, err := decodeNPY(data, typ)
	if err != nil {
		return nil, err
	}
	indexes := make([]int32, t.Len())
	for i := range indexes {
		v := tensor.Int(typ, t.At(i))
		if v < 0 || v > math.MaxInt32 {
			return nil, fmt.Errorf("element %d is %d, want from 0 to 2^31-1", i, v)
		}
		indexes[i] = int32(v)
	}
	return indexes, nil
}

// expandPointers returns the row of each entry of a valid csr matrix.
func expandPointers(ptr []int32) (rows []int32) {
	for row, end := range ptr[1:] {
		for len(rows) < int(end) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// fromTriplets sorts entries by row into a csr matrix. Their rows and columns must not be negative.
func fromTriplets(rows, cols int, row, col []int32, values *tensor.Tensor) (*tensor.Tensor, error) {
	switch {
	case len(row) != values.Len() || len(col) != values.Len():
		return nil, fmt.Errorf("found %d rows and %d columns for %d values", len(row), len(col), values.Len())
	case rows > max(values.Len(), maxExpanded):
		return nil, fmt.Errorf("%d rows for %d entries are past the limit of %d", rows, values.Len(), maxExpanded)
	}
	m := tensor.New(values.Type, values.Len())
	m.Shape, m.Ptr, m.Col = []int{rows, cols}, make([]int32, rows+1), make([]int32, len(col))
	for k, i := range row {
		if int(i) >= rows || int(col[k]) >= cols {
			return nil, fmt.Errorf("the entry (%d, %d) is outside the %d by %d matrix", i, col[k], rows, cols)
		}
		m.Ptr[i]++
	}
	for i := range rows {
		m.Ptr[i+1] += m.Ptr[i]
	}
	// Each pointer is now its row's end, and filling the row backwards takes it to the start.
	for k, i := range slices.Backward(row) {
		m.Ptr[i]--
		m.Col[m.Ptr[i]] = col[k]
		m.Set(int(m.Ptr[i]), values.At(k))
	}
	return m, nil
}
