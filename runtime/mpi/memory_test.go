package mpi

import (
	"testing"
	"unsafe"
)

// fakeHeap returns a heap over Go's own, and the blocks that have not been freed.
func fakeHeap(t *testing.T) (*cHeap, map[unsafe.Pointer]bool) {
	live := map[unsafe.Pointer]bool{}
	return &cHeap{
		cAlloc: func(size int) unsafe.Pointer {
			p := unsafe.Pointer(&make([]byte, size)[0])
			live[p] = true
			return p
		},
		cFree: func(p unsafe.Pointer) {
			if !live[p] {
				t.Errorf("%p was freed, but is not allocated", p)
			}
			delete(live, p)
		},
	}, live
}

func TestOnlyOtherMemoryIsCopied(t *testing.T) {
	h, live := fakeHeap(t)
	copied := func(data []byte) bool {
		room, err := h.borrow(data)
		if err != nil || room != nil && len(room) != len(data) {
			t.Fatalf("got room for %d of %d bytes: %v", len(room), len(data), err)
		}
		h.giveBack(room)
		return room != nil
	}
	var blocks [][]byte
	for _, size := range []int{100, 5000, 1, 100} {
		blocks = append(blocks, h.alloc(size))
	}
	for _, block := range blocks {
		if other := make([]byte, len(block)); copied(block) || copied(block[len(block)-1:]) || !copied(other) {
			t.Errorf("the wrong slices of %d bytes are copied", len(block))
		}
	}
	for _, block := range blocks {
		h.free(unsafe.Pointer(&block[0]))
		h.free(unsafe.Pointer(&block[0]))
		if !copied(block) {
			t.Errorf("a freed block of %d bytes is still taken for C's", len(block))
		}
	}
	if len(live) != 3 {
		t.Errorf("%d blocks are left, want a room for each of the 3 sizes", len(live))
	}
}

func TestIdleRoomIsBounded(t *testing.T) {
	h, live := fakeHeap(t)
	data := make([]byte, maxIdleBytes/2) // never touched, so it costs no memory
	var rooms [3][]byte
	for i := range rooms {
		rooms[i], _ = h.borrow(data)
	}
	for i, want := range []int{3, 3, 0} {
		if h.giveBack(rooms[i]); len(live) != want {
			t.Errorf("after %d are back, %d rooms are allocated, want %d", i+1, len(live), want)
		}
	}
}

func TestNoMemoryForACopy(t *testing.T) {
	h := &cHeap{cAlloc: func(int) unsafe.Pointer { return nil }}
	if _, err := h.borrow(make([]byte, 8)); err == nil {
		t.Error("the message would travel from the Go heap")
	}
}
