package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// decodeRaw takes data as the little-endian elements of b.
func decodeRaw(data []byte, b *ir.Buffer) (*tensor.Tensor, error) {
	size := b.Type.Size()
	switch {
	case b.Entries != nil:
		return nil, errors.New("a csr buffer takes a .mtx or .npy file, not raw bytes")
	case size > 1 && bytes.HasPrefix(data, []byte(npyMagic)):
		return nil, errors.New("it is a NumPy file, so its name must end in .npy")
	case size > 1 && bytes.HasPrefix(data, []byte("%%MatrixMarket")):
		return nil, errors.New("it is a Matrix Market file, so its name must end in .mtx")
	case len(data)%size != 0:
		return nil, fmt.Errorf("found %d raw bytes, want a multiple of %d", len(data), size)
	}
	t := &tensor.Tensor{Type: b.Type, Shape: []int{len(data) / size}, Data: data}
	return t, checkBools(t)
}

// checkBools reports a stored bool that kernels could not trust.
func checkBools(t *tensor.Tensor) error {
	if t.Type == plan.Bool {
		if at := slices.IndexFunc(t.Data, func(b byte) bool { return b > 1 }); at >= 0 {
			return fmt.Errorf("element %d is %d, want 0 or 1", at, t.Data[at])
		}
	}
	return nil
}
