package compute

import (
	"reflect"
	"unsafe"

	"github.com/kiln/kiln/runtime/plan"
)

// Element is the Go types of buffers' elements. It includes half.F16 and half.BF16.
type Element interface {
	~bool | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// A Buffer is an in, out or state buffer of an instance, as a row-major array. It stays valid across Resize.
// Its methods copy, keep no slice, and take effect after the runs that have been started and before later ones.
// A buffer of a quantised type is a Buffer[byte] of its blocks: Len and offsets count bytes, and Shape counts values.
// Those that read return the *FaultError of the runs before them, along with the data, unless an earlier call has returned it.
type Buffer[T Element] struct {
	handle
	one [1]T // keeps Get and Set off the heap
}

// A handle names a buffer of an instance.
type handle struct {
	in    *Instance
	index int
	// err is why there is no such buffer.
	err error
}

// BufferOf returns the buffer with a name. If there is none with elements of type T, all its methods fail.
func BufferOf[T Element](in *Instance, name string) *Buffer[T] {
	b := &Buffer[T]{handle: BytesOf(in, name).handle}
	if b.err == nil {
		b.err = checkElement[T](name, in.plan.Buffers[b.index].Type)
	}
	return b
}

// BytesOf is BufferOf for the stored bytes of a buffer of any type.
func BytesOf(in *Instance, name string) *Buffer[byte] {
	i, err := in.find(name)
	return &Buffer[byte]{handle: handle{in, i, err}}
}

var goKinds = map[plan.Type]reflect.Kind{
	plan.Bool: reflect.Bool,
	plan.I8:   reflect.Int8, plan.I16: reflect.Int16, plan.I32: reflect.Int32, plan.I64: reflect.Int64,
	plan.U8: reflect.Uint8, plan.U16: reflect.Uint16, plan.U32: reflect.Uint32, plan.U64: reflect.Uint64,
	plan.F16: reflect.Uint16, plan.BF16: reflect.Uint16, plan.F32: reflect.Float32, plan.F64: reflect.Float64,
	plan.Q8_0: reflect.Uint8, plan.Q4_0: reflect.Uint8, plan.Q4_K: reflect.Uint8, plan.Q6_K: reflect.Uint8,
}

func checkElement[T Element](name string, t plan.Type) error {
	if goType := reflect.TypeFor[T](); goType.Kind() != goKinds[t] {
		return invalid("buffer %s holds %s, not %s", name, t, goType)
	}
	return nil
}

func sizeOf[T Element]() int64 { return int64(unsafe.Sizeof(*new(T))) }

func bytesOf[T Element](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), int64(len(s))*sizeOf[T]())
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int {
	if b.err != nil {
		return 0
	}
	b.in.mu.Lock()
	defer b.in.mu.Unlock()
	return int(b.in.binding.Buffers[b.index].Bytes / sizeOf[T]())
}

// Shape returns the extents. A scalar has none.
func (b *Buffer[T]) Shape() []int {
	if b.err != nil {
		return nil
	}
	b.in.mu.Lock()
	defer b.in.mu.Unlock()
	shape := []int{}
	for _, extent := range b.in.binding.Buffers[b.index].Shape {
		shape = append(shape, int(extent))
	}
	return shape
}

// Type returns the buffer's type in the spec. T alone does not tell one quantised type from another.
func (b *Buffer[T]) Type() plan.Type {
	if b.err != nil {
		return 0
	}
	return b.in.plan.Buffers[b.index].Type
}

// Write replaces the contents. The length of src must be Len.
func (b *Buffer[T]) Write(src []T) error {
	return b.move(span{toDevice: true, whole: true, size: sizeOf[T]()}, bytesOf(src))
}

// Read copies the contents to dst, whose length must be Len.
func (b *Buffer[T]) Read(dst []T) error {
	return b.move(span{whole: true, size: sizeOf[T]()}, bytesOf(dst))
}

// WriteAt replaces the elements from offset on.
func (b *Buffer[T]) WriteAt(src []T, offset int) error {
	return b.move(span{toDevice: true, offset: int64(offset), size: sizeOf[T]()}, bytesOf(src))
}

// ReadAt fills dst with the elements from offset on.
func (b *Buffer[T]) ReadAt(dst []T, offset int) error {
	return b.move(span{offset: int64(offset), size: sizeOf[T]()}, bytesOf(dst))
}

// Set writes a buffer that has one element.
func (b *Buffer[T]) Set(value T) error {
	b.one[0] = value
	return b.Write(b.one[:])
}

// Get reads a buffer that has one element.
func (b *Buffer[T]) Get() (T, error) {
	clear(b.one[:])
	err := b.Read(b.one[:])
	return b.one[0], err
}

// A span says which elements move, and which way.
type span struct {
	toDevice, whole bool
	offset          int64 // in elements
	size            int64 // of one element
}

func (h *handle) move(s span, data []byte) error {
	if h.err != nil {
		return h.err
	}
	in := h.in
	if err := in.enterAlone(); err != nil {
		return err
	}
	defer in.leave()
	if err := in.checkOwner(h.index, in.binding); err != nil {
		return err
	}
	name, have, n := in.plan.Buffers[h.index].Name, in.region(h.index).Size/s.size, int64(len(data))/s.size
	switch t := in.plan.Buffers[h.index].Type; {
	case s.whole && n != have:
		return invalid("buffer %s has %d %s, but the slice has %d", name, have, unitsOf(t), n)
	case s.offset < 0 || s.offset > have-n:
		return invalid("buffer %s has %d %s, so %d from offset %d do not fit", name, have, unitsOf(t), n, s.offset)
	case !s.toDevice:
		return in.withFault(func() error { return in.read(h.index, s.offset*s.size, data) })
	}
	if err := in.write(h.index, s.offset*s.size, data); err != nil {
		return err
	}
	in.noteWrite(h.index, s.offset*s.size, data)
	return in.publish()
}

// unitsOf names what the length of a buffer counts.
func unitsOf(t plan.Type) string {
	if t.IsQuantised() {
		return "bytes of " + t.String()
	}
	return "elements"
}
