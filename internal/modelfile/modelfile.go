// Package modelfile lists the tensors of .safetensors and .gguf files. It reads only their headers.
package modelfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// A Tensor says where a file holds an array, little-endian and row-major.
type Tensor struct {
	Name  string
	Shape []int
	// TypeName is the format's own name for the elements, such as F32 or Q4_K.
	TypeName string
	// Type is 0 if no buffer has such elements. Offset and Size are then 0 too.
	Type plan.Type
	// Offset and Size count bytes, and lie within the file.
	Offset, Size int64
}

// types has the names that the formats give to the types of buffers. They agree where both have one.
var types = map[string]plan.Type{
	"BOOL": plan.Bool,
	"I8":   plan.I8, "I16": plan.I16, "I32": plan.I32, "I64": plan.I64,
	"U8": plan.U8, "U16": plan.U16, "U32": plan.U32, "U64": plan.U64,
	"F16": plan.F16, "BF16": plan.BF16, "F32": plan.F32, "F64": plan.F64,
}

// A section is the part of a file that follows its header.
type section struct{ start, size int64 }

// place returns the tensor that a header describes, at an offset within s.
func (s section) place(name, typeName string, extents []uint64, offset uint64) (Tensor, error) {
	t := Tensor{Name: name, TypeName: typeName, Type: types[typeName], Shape: make([]int, len(extents))}
	for axis, extent := range extents {
		if extent > math.MaxInt32 {
			return Tensor{}, t.errorf("the extent %d is past the limit of 2^31-1", extent)
		}
		t.Shape[axis] = int(extent)
	}
	if t.Type == 0 || slices.Contains(t.Shape, 0) {
		return t, nil
	}
	room := s.size - int64(min(offset, uint64(s.size)))
	t.Size = int64(t.Type.Size())
	for _, extent := range t.Shape {
		if t.Size > room/int64(extent) {
			t.Size = math.MaxInt64
			break
		}
		t.Size *= int64(extent)
	}
	if t.Size > room {
		return Tensor{}, t.errorf("its %s elements of shape %v end past the end of the file; is the file cut off?", typeName, t.Shape)
	}
	t.Offset = s.start + int64(offset)
	return t, nil
}

func (t Tensor) errorf(format string, args ...any) error {
	return fmt.Errorf("tensor %s: %s", number.Quote(t.Name), fmt.Sprintf(format, args...))
}

// checkDistinct refuses tensors that share a name or bytes, as only those of a damaged header do.
func checkDistinct(tensors []Tensor) error {
	named := map[string]bool{}
	for _, t := range tensors {
		if named[t.Name] {
			return t.errorf("the header lists it twice")
		}
		named[t.Name] = true
	}
	stored := slices.DeleteFunc(slices.Clone(tensors), func(t Tensor) bool { return t.Size == 0 })
	slices.SortStableFunc(stored, func(a, b Tensor) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 1; i < len(stored); i++ {
		if before := stored[i-1]; before.Offset+before.Size > stored[i].Offset {
			return stored[i].errorf("its bytes overlap those of %s", number.Quote(before.Name))
		}
	}
	return nil
}

var errCutOff = errors.New("the file ends inside its header; is it cut off?")

// headerError explains a failure to read part of a header.
func headerError(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		return errCutOff
	}
	return err
}
