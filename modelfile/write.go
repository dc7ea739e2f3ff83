package modelfile

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/runtime/compute"
)

// chunkElements is how many elements are written at a time. It is whole blocks of any type.
const chunkElements = 1 << 22

// Write replaces the contents of dst with a tensor.
//
// The shapes must be equal, but that axes of one may be split or merged in the other, as [Heads*64, D] is in [Heads, 64, D].
// A buffer of floats takes floats of any width and quantised values, unless one is too large for it. All other types must be equal.
// After an error about the type or the shape, dst is unchanged.
func Write[T compute.Element](dst *compute.Buffer[T], f *File, name string) error {
	return write(dst, dst.Shape(), 0, f, name)
}

// WriteLayer is Write for the sub-array dst[layer].
func WriteLayer[T compute.Element](dst *compute.Buffer[T], layer int, f *File, name string) error {
	shape := dst.Shape()
	if len(shape) == 0 || layer < 0 || layer >= shape[0] {
		return Tensor{Name: name}.errorf("a buffer of shape %v has no layer %d", shape, layer)
	}
	return write(dst, shape[1:], layer*(dst.Len()/shape[0]), f, name)
}

// write fills the part of dst that has a shape and starts at an offset.
func write[T compute.Element](dst *compute.Buffer[T], shape []int, offset int, f *File, name string) error {
	typ := dst.Type()
	if typ == 0 {
		return dst.Write(nil) // which says why there is no such buffer
	}
	// A Buffer[byte] counts bytes, whatever its type.
	length := func(count int) int { return sizeOf(typ, count) / int(unsafe.Sizeof(*new(T))) }
	return f.read(name, typ, func(t Tensor, data []byte) error {
		if !sameLayout(t.Shape, shape) {
			return fmt.Errorf("found shape %v, want %v", t.Shape, shape)
		}
		// Even what needs no conversion is copied here: the runtime would read the mapping on goroutines that nothing guards.
		count := countOf(t.Shape)
		buffer := make([]T, length(min(count, chunkElements)))
		for done := 0; done < count; done += chunkElements {
			chunk := buffer[:length(min(chunkElements, count-done))]
			if err := convert(bytesOf(chunk), typ, data[sizeOf(t.Type, done):], t.Type, done); err != nil {
				return err
			}
			if err := dst.WriteAt(chunk, offset+length(done)); err != nil {
				return err
			}
		}
		return nil
	})
}

// sameLayout reports whether one shape comes from the other by splitting axes. A transpose does not.
func sameLayout(a, b []int) bool {
	return countOf(a) == countOf(b) && (countOf(a) == 0 || refines(a, b) || refines(b, a))
}

// refines reports whether each axis of coarse starts where one of fine does.
func refines(fine, coarse []int) bool {
	strides := []int{1}
	for axis := range fine {
		strides = append(strides, countOf(fine[axis:]))
	}
	for axis := range coarse {
		if !slices.Contains(strides, countOf(coarse[axis:])) {
			return false
		}
	}
	return true
}
