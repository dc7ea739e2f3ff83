package compute

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/cpu"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/internal/stats"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/pool"
)

// An engine is one back end of a device, and its memory.
type engine struct {
	backend backend.Device
	staging *pool.Pool[*stagingArea]
	parent  *deviceState
}

func (d *deviceState) newEngine(b backend.Device) *engine {
	e := &engine{backend: b, parent: d}
	e.staging = pool.New(stagingAreas, e.newStagingArea)
	return e
}

// close accepts a nil engine.
func (e *engine) close() error {
	if e == nil {
		return nil
	}
	for _, area := range e.staging.Drain() {
		area.free()
	}
	return e.backend.Close()
}

// direct reports whether the host can use all memory in place, at any time.
func (e *engine) direct() bool { return e.backend.Info().Kind == backend.Go }

// An allocation is memory that the statistics know of. The zero value is none.
type allocation struct {
	backend.Memory
	engine *engine
	heap   *stats.Heap
	size   int64 // as asked for
	// sliceBytes is set if the memory is in several parts, and serves only slices of that size.
	sliceBytes int64
}

func (a allocation) region(size int64) backend.Region {
	return backend.Region{Memory: a.Memory, Size: size}
}

// holds reports whether a has at least size bytes.
func (a allocation) holds(size int64) bool { return a.Memory != nil && a.Size() >= size }

// alloc returns at least size bytes to take the place of old, which it leaves alone.
func (e *engine) alloc(size int64, place backend.Place, old allocation) (a allocation, err error) {
	a = allocation{engine: e, heap: &e.parent.stats.Device, size: size}
	if place == backend.Host || e.direct() {
		a.heap = &e.parent.stats.Host
	}
	// Room to spare keeps a buffer that grows a row at a time from being copied each time.
	if old.Memory != nil && old.Size()/4*5 > size {
		a.size = old.Size() / 4 * 5
		a.Memory, err = e.backend.Alloc(a.size, place)
	}
	if a.Memory == nil && (err == nil || errors.Is(err, ErrOutOfMemory)) {
		a.size = size
		a.Memory, err = e.backend.Alloc(size, place)
	}
	if errors.Is(err, ErrOutOfMemory) && e.parent.reclaim() {
		a.Memory, err = e.backend.Alloc(size, place)
	}
	if err != nil {
		return allocation{}, err
	}
	a.heap.Allocated(a.size, old.Memory != nil)
	return a, nil
}

// serves reports whether a can hold a buffer.
func (a allocation) serves(e *derive.Extent) bool {
	return a.holds(e.Padded()) && (a.sliceBytes == 0 || e.Bytes == 0 || a.sliceBytes == e.SliceBytes())
}

// allocBuffer is alloc for a buffer that lasts between runs. Its bytes may still lie as they do in old, so it gets room for the first kept of them.
func (e *engine) allocBuffer(b *plan.Buffer, extent *derive.Extent, old allocation, kept int64) (a allocation, err error) {
	size := max(extent.Padded(), derive.RoundUp(kept, plan.Padding))
	if !b.Stacked || size <= e.backend.Info().AllocationBytes {
		return e.alloc(size, placeOf(b.Role, size), old)
	}
	// Each part might be granted, so only the sum shows that there is no room. Software drivers take the machine's memory, whatever they report.
	info := e.backend.Info()
	if info.Kind == backend.Software {
		info = cpu.Info()
	}
	if size > cmp.Or(info.MemoryBytes, e.backend.Info().MemoryBytes) {
		return allocation{}, fmt.Errorf("allocating %d bytes: %w: %s has less", size, ErrOutOfMemory, e.backend.Info().Name)
	}
	a = allocation{engine: e, heap: &e.parent.stats.Device, size: size, sliceBytes: max(extent.SliceBytes(), 1)}
	if a.Memory, err = e.backend.AllocSlices(size, a.sliceBytes); errors.Is(err, ErrOutOfMemory) && e.parent.reclaim() {
		a.Memory, err = e.backend.AllocSlices(size, a.sliceBytes)
	}
	if err != nil {
		return allocation{}, err
	}
	a.heap.Allocated(a.size, old.Memory != nil)
	return a, nil
}

func (a allocation) free() {
	if a.Memory != nil {
		a.heap.Freed(a.size)
		a.Free()
	}
}
