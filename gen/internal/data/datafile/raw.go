package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// decodeRaw takes data as the little-endian elements of b, or its blocks.
func decodeRaw(data []byte, b *ir.Buffer) (*tensor.Tensor, error) {
	size := b.Type.Size()
	switch {
	case b.Entries != nil:
		return nil, errors.New("a csr buffer takes a matrix, such as a .mtx or .npz file, not raw bytes")
	case len(data)%size != 0:
		return nil, fmt.Errorf("found %d raw bytes, want a multiple of %d", len(data), size)
	}
	t := &tensor.Tensor{Type: b.Type, Shape: []int{len(data) / size * b.Type.Block()}, Data: data}
	return t, checkBools(t)
}

// signatures has the first bytes of files that may have a raw file's name, and what to tell their user.
var signatures = []struct{ start, advice string }{
	{npyMagic, "it is a NumPy file, so its name must end in .npy"},
	{"%%MatrixMarket", "it is a Matrix Market file, so its name must end in .mtx"},
	{"GGUF", "it is a GGUF file, so its name must end in .gguf"},
	{"\x1f\x8b\x08", "it is gzipped, so its name must end in .gz"},
	{zipMagic, "it is a zip archive; if NumPy saved it, its name must end in .npz"},
}

// checkRaw refuses data that is plainly not elements of typ. Anything may be bytes.
func checkRaw(data []byte, typ plan.Type) error {
	const override = "; the prefix raw: takes a file's bytes as they are"
	if typ.Size() == 1 {
		return nil
	}
	for _, s := range signatures {
		if bytes.HasPrefix(data, []byte(s.start)) {
			return errors.New(s.advice + override)
		}
	}
	if typ.IsFloat() && isLinesOfText(data) {
		return errors.New("it is text; if it is a table of numbers, give it the prefix csv:" + override)
	}
	return nil
}

// isLinesOfText reports whether data is printable ASCII that ends a line. Real floats are next to never that, unless they are very few.
func isLinesOfText(data []byte) bool {
	const fewest = 8
	binary := func(b byte) bool { return (b < ' ' || b > '~') && b != '\t' && b != '\r' && b != '\n' }
	return len(data) >= fewest && data[len(data)-1] == '\n' && !slices.ContainsFunc(data, binary)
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
