package compute

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/cpu"
	"github.com/kiln/kiln/runtime/internal/diskcache"
	"github.com/kiln/kiln/runtime/internal/stats"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/internal/vulkan"
	"github.com/kiln/kiln/runtime/pool"
)

// A Device runs instances. It is safe for concurrent use.
type Device struct {
	backend backend.Device
	reason  string
	poison  bool
	team    *team.Team
	staging *pool.Pool[*stagingArea]
	stats   stats.Recorder

	mu        sync.Mutex
	closed    bool
	instances map[*Instance]bool
}

func newDevice(r request, reason string) *Device {
	d := &Device{reason: reason, poison: r.poison, team: team.New(runtime.GOMAXPROCS(0)), instances: map[*Instance]bool{}}
	d.staging = pool.New(stagingAreas, d.newStagingArea)
	return d
}

func openGo(r request, reason string) *Device {
	d := newDevice(r, reason)
	d.backend = cpu.Open(d.team)
	return d
}

func openVulkan(a *vulkan.Adapter, r request, reason string) (*Device, error) {
	d := newDevice(r, reason)
	r.vulkan.Stats, r.vulkan.Cache = &d.stats, diskcache.Default()
	var err error
	if d.backend, err = a.Open(r.vulkan); err != nil {
		return nil, err
	}
	return d, nil
}

// Info says what the device is and why it was chosen.
func (d *Device) Info() DeviceInfo { return describe(d.backend.Info(), d.reason) }

// Stats returns the counts since Open or ResetStats.
func (d *Device) Stats() pool.Stats { return d.stats.Read() }

// ResetStats starts the counts afresh.
func (d *Device) ResetStats() { d.stats.Reset() }

// Close closes the instances that are still open, then frees the device. Closing again does nothing.
func (d *Device) Close() error {
	d.mu.Lock()
	closed, instances := d.closed, slices.Collect(maps.Keys(d.instances))
	d.closed = true
	d.mu.Unlock()
	if closed {
		return nil
	}
	var errs []error
	for _, in := range instances {
		errs = append(errs, in.Close())
	}
	for _, area := range d.staging.Drain() {
		area.free()
	}
	d.team.Close()
	return errors.Join(append(errs, d.backend.Close())...)
}

func (d *Device) register(in *Instance) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return fmt.Errorf("device %s: %w", d.Info().Name, ErrClosed)
	}
	d.instances[in] = true
	return nil
}

func (d *Device) unregister(in *Instance) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.instances, in)
}

// direct reports whether the host can use all memory in place, at any time.
func (d *Device) direct() bool { return d.backend.Info().Kind == backend.Go }

// An allocation is memory that the statistics know of. The zero value is none.
type allocation struct {
	backend.Memory
	heap *stats.Heap
	size int64 // as asked for
}

func (a allocation) region(size int64) backend.Region {
	return backend.Region{Memory: a.Memory, Size: size}
}

// holds reports whether a has at least size bytes.
func (a allocation) holds(size int64) bool { return a.Memory != nil && a.Size() >= size }

// alloc returns at least size bytes to take the place of old, which it leaves alone.
func (d *Device) alloc(size int64, place backend.Place, old allocation) (a allocation, err error) {
	a = allocation{heap: &d.stats.Device, size: size}
	if place == backend.Host || d.direct() {
		a.heap = &d.stats.Host
	}
	// Room to spare keeps a buffer that grows a row at a time from being copied each time.
	if old.Memory != nil && old.Size()/4*5 > size {
		a.size = old.Size() / 4 * 5
		a.Memory, err = d.backend.Alloc(a.size, place)
	}
	if a.Memory == nil && (err == nil || errors.Is(err, ErrOutOfMemory)) {
		a.size = size
		a.Memory, err = d.backend.Alloc(size, place)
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
