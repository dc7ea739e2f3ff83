package compute

import (
	"sync/atomic"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
)

// A slot is an instance's view of one buffer.
type slot struct {
	*storage // nil for a temp
	// borrowed says that another instance made the storage, and alone resizes it.
	borrowed bool
	// seen is the memory that the recorded commands refer to.
	seen backend.Memory

	// mirror is where the host reads a copy of the buffer.
	mirror allocation
	// fresh says that the mirror will be up to date when all submitted work is done.
	fresh bool
	// wanted says that the host has read the buffer since a run last brought it along.
	wanted bool
}

func (s *slot) release() {
	s.mirror.free()
	if s.storage != nil && s.users.Add(-1) == 0 {
		s.memory.free()
	}
}

// A storage holds a buffer that lasts between runs.
type storage struct {
	users atomic.Int32
	rank  uint64 // 0 unless shared; storages are locked in order of rank

	// mu guards the rest and the contents, once the storage is shared.
	mu     lock
	memory allocation
	extent *derive.Extent
	// valid is the number of leading bytes that hold data. The rest mean zero, and are
	// cleared only when something is about to read them, since a Write usually comes first.
	valid int64
	// hostWrites counts the user's writes, through any instance.
	hostWrites uint64
	// former, if not nil, is an earlier extent by which the bytes still lie, and overlap is the corner of it that has
	// survived each resize since. They too are put in place only when something is about to read them.
	former  *derive.Extent
	overlap []int64
}

// span returns the number of leading bytes that the next reshape may need.
func (s *storage) span() int64 {
	switch {
	case s.former != nil:
		return s.former.Bytes
	case s.valid > 0:
		return s.extent.Bytes
	}
	return 0
}

// region returns the bytes of buffer i, without padding.
func (in *Instance) region(i int) backend.Region {
	e := &in.binding.Buffers[i]
	if s := in.slots[i].storage; s != nil {
		return s.memory.region(e.Bytes)
	}
	return backend.Region{Memory: in.arena.Memory, Offset: e.Offset, Size: e.Bytes}
}

// discard makes stored buffer i zero.
func (in *Instance) discard(i int) {
	s := &in.slots[i]
	s.valid, s.former, s.fresh = 0, nil, false
}
