// Package cpu runs the Go loops of a plan.
package cpu

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/plan"
)

// largestBuffer is the size of 2^31 elements of the widest type.
const largestBuffer = 8 << 31

// Info describes the device. It has no workgroups, so those limits are 0.
var Info = sync.OnceValue(func() *backend.Info {
	return &backend.Info{
		Name: "go", Kind: backend.Go, MaxBindings: math.MaxInt, AllocationBytes: math.MaxInt64,
		BindingBytes: min(largestBuffer, addressableBytes()), MemoryBytes: min(memoryBytes(), addressableBytes()),
	}
})

type device struct {
	info backend.Info
	team *team.Team
	// Go cannot recover from running out of memory, so requests that are sure to are refused.
	held     atomic.Int64
	capacity int64
}

// Open returns a device that runs large kernels on t. For tests, a positive bindingBytes lowers that limit.
func Open(t *team.Team, bindingBytes int64) backend.Device {
	d := &device{info: *Info(), team: t, capacity: machineBytes()}
	if bindingBytes > 0 {
		d.info.BindingBytes = min(d.info.BindingBytes, bindingBytes)
	}
	return d
}

func (d *device) Info() *backend.Info { return &d.info }

func (d *device) Close() error { return nil }

type memory struct {
	device *device
	bytes  []byte
}

func (d *device) Alloc(size int64, _ backend.Place) (backend.Memory, error) {
	if size > d.capacity-d.held.Load() {
		return nil, fmt.Errorf("allocating %d bytes: %w: the machine has %d", size, backend.ErrOutOfMemory, d.capacity)
	}
	d.held.Add(size)
	return &memory{d, aligned(size)}, nil
}

func (d *device) AllocSlices(size, _ int64) (backend.Memory, error) {
	return d.Alloc(size, backend.Local)
}

// aligned returns size bytes that start at a multiple of 8.
func aligned(size int64) []byte {
	words := make([]uint64, (size+7)/8)
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), size)
}

func (m *memory) Size() int64 { return int64(len(m.bytes)) }

func (m *memory) Bytes() []byte { return m.bytes }

func (m *memory) Free() {
	m.device.held.Add(-m.Size())
	m.bytes = nil
}

func (d *device) NewQueue(plan.Files) (backend.Queue, error) {
	members := make([]member, d.team.Size())
	return &queue{
		team:   d.team,
		copier: team.Copier{Team: d.team},
		phase:  phaseJob{members: members},
		watch:  watch{members: members},
	}, nil
}

// addressableBytes bounds the heap by the width of a pointer.
func addressableBytes() int64 {
	if math.MaxInt == math.MaxInt32 || runtime.GOARCH == "wasm" {
		return math.MaxInt32
	}
	return 1 << 47
}
