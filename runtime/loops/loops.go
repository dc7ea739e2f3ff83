// Package loops has the helpers that kiln's generated Go loops call. Programs have no need to import it.
//
// Its operations have the meaning that they have in a spec, and none panics on any operand.
package loops

import (
	"sync/atomic"
	"unsafe"
)

// Integer is the integer types that a spec computes in.
type Integer interface {
	int32 | uint32 | int64 | uint64
}

// Number is the numeric types that a spec computes in.
type Number interface{ Integer | float32 | float64 }

// Element is the types that a buffer can hold.
type Element interface {
	Number | bool | int8 | uint8 | int16 | ~uint16
}

// View returns storage as elements, without copying. It must be aligned for T.
func View[T Element](storage []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(storage))), len(storage)/int(unsafe.Sizeof(*new(T))))
}

// Carve returns n elements from the start of scratch, and what is left from the next multiple of 8 bytes.
func Carve[T Element](scratch []byte, n int32) ([]T, []byte) {
	size := int(n) * int(unsafe.Sizeof(*new(T)))
	return View[T](scratch)[:n:n], scratch[(size+7)&^7:]
}

// Update atomically replaces *p with change(*p). It may call change several times.
func Update[T Number](p *T, change func(T) T) {
	// Bits are compared, since a NaN equals nothing.
	for done := false; !done; {
		if unsafe.Sizeof(*p) == 4 {
			word := (*uint32)(unsafe.Pointer(p))
			old := atomic.LoadUint32(word)
			next := cast[uint32](change(cast[T](old)))
			done = next == old || atomic.CompareAndSwapUint32(word, old, next)
		} else {
			word := (*uint64)(unsafe.Pointer(p))
			old := atomic.LoadUint64(word)
			next := cast[uint64](change(cast[T](old)))
			done = next == old || atomic.CompareAndSwapUint64(word, old, next)
		}
	}
}

func cast[To, From Number](x From) To { return *(*To)(unsafe.Pointer(&x)) }

// Value returns x. Go computes constants exactly and refuses those that overflow; a call is not a constant.
func Value[T Number | bool](x T) T { return x }

// Select returns a if cond holds, else b.
func Select[T Number | bool](cond bool, a, b T) T {
	if cond {
		return a
	}
	return b
}
