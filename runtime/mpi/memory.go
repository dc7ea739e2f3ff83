package mpi

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// For RDMA, MPI registers the pages of a message with the network card, and remembers that until it sees the C library
// release them. Go releases heap pages by system calls of its own, after which the card would use pages that the process
// no longer has. So MPI only ever gets memory from the C heap.

// Number is the element types that Alloc takes.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// Alloc is make([]T, n) for data that travels between ranks. Under a launcher, other slices are copied on
// their way out and in; these, and parts of them, are not. The collector does not free them: call Free.
func Alloc[T Number](n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if h := processHeap.Load(); h != nil && 0 < n && n <= math.MaxInt/size {
		if block := h.alloc(n * size); block != nil {
			return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), n)
		}
	}
	return make([]T, n)
}

// Free frees a slice that Alloc returned, and does nothing to others. No part of the slice may be in transit, or be used again.
func Free[T Number](data []T) {
	if h := processHeap.Load(); h != nil {
		h.free(unsafe.Pointer(unsafe.SliceData(data)))
	}
}

// processHeap is nil until Run loads a library.
var processHeap atomic.Pointer[cHeap]

// maxIdleBytes bounds the copies' memory that is kept for later messages.
const maxIdleBytes = 256 << 20

// A cHeap is the C library's allocator. It is safe for concurrent use.
type cHeap struct {
	cAlloc func(size int) unsafe.Pointer // zeroed, or nil
	cFree  func(unsafe.Pointer)

	mu     sync.Mutex
	blocks [][]byte // those of Alloc, by address
	// idle has the room that copies have left, by the base-2 logarithm of its size.
	idle      [bits.UintSize][][]byte
	idleBytes int
}

// find returns the index of the block that starts at p, or of the next if none does.
func (h *cHeap) find(p unsafe.Pointer) (at int, found bool) {
	return slices.BinarySearchFunc(h.blocks, uintptr(p), func(block []byte, p uintptr) int { return cmp.Compare(addr(&block[0]), p) })
}

func (h *cHeap) alloc(size int) []byte {
	p := h.cAlloc(size)
	if p == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	at, _ := h.find(p)
	h.blocks = slices.Insert(h.blocks, at, unsafe.Slice((*byte)(p), size))
	return h.blocks[at]
}

func (h *cHeap) free(p unsafe.Pointer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if at, found := h.find(p); found {
		h.blocks = slices.Delete(h.blocks, at, at+1)
		h.cFree(p)
	}
}

// holds reports whether data, which is not empty, lies in a block of Alloc.
func (h *cHeap) holds(data []byte) bool {
	at, found := h.find(unsafe.Pointer(&data[0]))
	return found || at > 0 && addr(&data[0])-addr(&h.blocks[at-1][0]) < uintptr(len(h.blocks[at-1]))
}

// sizeClass returns the base-2 logarithm of the room that a copy of size bytes gets.
func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

// borrow returns room for a copy of data, or nil if MPI can use data itself.
func (h *cHeap) borrow(data []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(data) == 0 || h.holds(data) {
		return nil, nil
	}
	class := sizeClass(len(data))
	if last := len(h.idle[class]) - 1; last >= 0 {
		room := h.idle[class][last]
		h.idle[class], h.idleBytes = h.idle[class][:last], h.idleBytes-cap(room)
		return room[:len(data)], nil
	}
	p := h.cAlloc(1 << class)
	if p == nil {
		return nil, fmt.Errorf("mpi: there is no memory for a copy of a message of %d bytes", len(data))
	}
	return unsafe.Slice((*byte)(p), 1<<class)[:len(data)], nil
}

// giveBack takes what borrow returned.
func (h *cHeap) giveBack(room []byte) {
	if room == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	class := sizeClass(cap(room))
	h.idle[class], h.idleBytes = append(h.idle[class], room), h.idleBytes+cap(room)
	if h.idleBytes <= maxIdleBytes {
		return
	}
	// Starting afresh also drops the sizes that the program no longer sends.
	for class, rooms := range h.idle {
		for _, room := range rooms {
			h.cFree(unsafe.Pointer(&room[0]))
		}
		h.idle[class] = nil
	}
	h.idleBytes = 0
}

// addr returns the address of memory that is not on a stack, and that the caller keeps alive.
func addr[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
