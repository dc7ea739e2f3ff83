package modelfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A Tensor describes an array in a file.
type Tensor struct {
	Name string
	// Shape is row-major, and so the reverse of what a GGUF file lists.
	Shape []int
	// Type is 0 if no buffer has such elements. The tensor then cannot be read.
	Type plan.Type
	// TypeName is the format's own name for the elements, such as F32 or Q4_K.
	TypeName string
}

// A stored tensor has its place in a file, where it is little-endian. Both counts are of bytes, and 0 if it cannot be read.
type stored struct {
	Tensor
	part         *part
	offset, size int64
}

// types has the names that the formats give to the types of buffers. They agree where both have one.
var types = map[string]plan.Type{
	"BOOL": plan.Bool,
	"I8":   plan.I8, "I16": plan.I16, "I32": plan.I32, "I64": plan.I64,
	"U8": plan.U8, "U16": plan.U16, "U32": plan.U32, "U64": plan.U64,
	"F16": plan.F16, "BF16": plan.BF16, "F32": plan.F32, "F64": plan.F64,
	"Q8_0": plan.Q8_0, "Q4_0": plan.Q4_0, "Q4_K": plan.Q4_K, "Q6_K": plan.Q6_K,
}

// A section is the part of a file that follows its header.
type section struct{ start, size int64 }

// place returns the tensor that a header describes, at an offset within s.
func (s section) place(name, typeName string, extents []uint64, offset uint64) (stored, error) {
	t := stored{Tensor: Tensor{Name: name, TypeName: typeName, Type: types[typeName], Shape: make([]int, len(extents))}}
	for axis, extent := range extents {
		if extent > math.MaxInt32 {
			return stored{}, t.errorf("the extent %d is past the limit of 2^31-1", extent)
		}
		t.Shape[axis] = int(extent)
	}
	if t.Type == 0 || slices.Contains(t.Shape, 0) {
		return t, nil
	}
	blocks := slices.Clone(t.Shape)
	if last := len(blocks) - 1; t.Type.IsQuantised() {
		if last < 0 || blocks[last]%t.Type.Block() != 0 {
			return stored{}, t.errorf("its shape %v must end in a multiple of %d, the values in a block of %s", t.Shape, t.Type.Block(), typeName)
		}
		blocks[last] /= t.Type.Block()
	}
	room := s.size - int64(min(offset, uint64(s.size)))
	t.size = int64(t.Type.Size())
	for _, extent := range blocks {
		if t.size > room/int64(extent) {
			t.size = math.MaxInt64
			break
		}
		t.size *= int64(extent)
	}
	if t.size > room {
		return stored{}, t.errorf("its %s elements of shape %v end past the end of the file; is the file cut off?", typeName, t.Shape)
	}
	t.offset = s.start + int64(offset)
	return t, nil
}

func (t Tensor) errorf(format string, args ...any) error {
	return fmt.Errorf("tensor %s: %w", quote(t.Name), fmt.Errorf(format, args...))
}

// quote shortens only a name that is longer than any real one.
func quote(name string) string { return fmt.Sprintf("%.200q", name) }

// checkDistinct refuses tensors that share a name or bytes, as only those of a damaged header do.
func checkDistinct(tensors []stored) error {
	named := map[string]bool{}
	for _, t := range tensors {
		if named[t.Name] {
			return t.errorf("the header lists it twice")
		}
		named[t.Name] = true
	}
	placed := slices.DeleteFunc(slices.Clone(tensors), func(t stored) bool { return t.size == 0 })
	slices.SortStableFunc(placed, func(a, b stored) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(placed); i++ {
		if before := placed[i-1]; before.offset+before.size > placed[i].offset {
			return placed[i].errorf("its bytes overlap those of %s", quote(before.Name))
		}
	}
	return nil
}

var errCutOff = errors.New("the file ends inside its header; is it cut off?")
