package compute

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// The bounds of an instance's derivation cache.
const (
	cacheEntries = 4096
	cacheOps     = 1 << 17 // in all recordings together
)

// A binding is what follows from one set of dims: a layout or a refusal. The plan
// and the engine, which are the other inputs, are fixed for the cache that holds it.
type binding struct {
	*derive.Layout
	refusal error
	engine  *engine
	key     string
	// built says for each program whether the pipelines of its kernels have been built.
	built []bool
}

// lookUp returns the binding that dims would get: that of the instance's seat, or else of the Go loops if they may take over.
func (in *Instance) lookUp(dims []int64) *binding {
	b := in.lookUpAt(&in.seat, dims)
	if b.refusal != nil && in.mayFallBack(b.refusal) {
		if other := in.lookUpAt(&in.spare, dims); other.refusal == nil {
			return other
		}
	}
	return b
}

func (in *Instance) lookUpAt(s *seat, dims []int64) *binding {
	in.key = in.key[:0]
	for _, dim := range dims {
		in.key = binary.AppendVarint(in.key, dim)
	}
	b, ok := s.bindings.Get(in.key)
	in.device.stats.Layouts.Count(ok)
	if !ok {
		b = &binding{engine: s.engine, key: string(in.key), built: make([]bool, len(in.programs))}
		b.Layout, b.refusal = derive.New(in.plan, slices.Clone(dims), s.engine.backend.Info())
		in.device.stats.Layouts.Evicted(s.bindings.Add(in.key, b, 1))
	}
	return b
}

// Resize changes the dims that are not hidden. Each buffer keeps the elements whose subscripts are in both
// its old and its new shape; the rest is zero. It allocates only past the bytes already held, and on failure changes nothing.
func (in *Instance) Resize(dims []int) error {
	if err := in.enterAlone(); err != nil {
		return err
	}
	defer in.leave()
	defer in.comeBack()
	return in.resize(dims)
}

func (in *Instance) resize(dims []int) error {
	given := slices.IndexFunc(in.plan.Dims, func(d plan.Dim) bool { return d.Hidden })
	if given < 0 {
		given = len(in.plan.Dims)
	}
	if len(dims) != given {
		return invalid("%s takes %d dims, got %d", in.plan.Name, given, len(dims))
	}
	if in.binding != nil {
		copy(in.dims, in.binding.Dims)
	}
	for i, dim := range dims {
		in.dims[i] = int64(dim)
	}
	return in.resizeRanks(in.dims)
}

// resizeLocal binds dims, hidden ones included, and fits the sparse matrices to them.
func (in *Instance) resizeLocal(dims []int64) error {
	old := in.binding
	if old == nil {
		return in.bind(dims)
	}
	trimmed, err := in.countKeptEntries(dims, func(*plan.Sparse) bool { return false })
	if err != nil {
		return err
	}
	if err := in.bind(dims); err != nil {
		return err
	}
	return in.fitMatrices(old, trimmed)
}

// bind gives the instance new dims, hidden ones included. On failure nothing changes.
func (in *Instance) bind(dims []int64) error {
	b := in.lookUp(dims)
	if b.refusal != nil {
		return b.refusal
	}
	if err := in.checkBorrowed(b); err != nil {
		return err
	}
	if b.engine != in.engine {
		if err := in.fallBack(in.lookUpAt(&in.seat, dims).refusal); err != nil {
			return err
		}
	}
	for _, i := range in.shared {
		if in.slots[i].borrowed {
			continue
		}
		if err := in.claim(i); err != nil {
			return err
		}
	}
	first := in.binding == nil
	if !in.fits(b) {
		if err := in.grow(b); err != nil {
			return err
		}
	}
	in.binding, in.env.Dims = b, b.Dims
	for i := range in.slots {
		s, e := &in.slots[i], &b.Buffers[i]
		if s.storage == nil || s.borrowed {
			continue
		}
		if s.extent != nil && slices.Equal(s.extent.Shape, e.Shape) {
			s.extent = e
			continue
		}
		s.setExtent(e)
		s.fresh = false
		in.poisonRest(s.storage)
	}
	if first {
		if err := in.initialize(); err != nil {
			return err
		}
	}
	return in.publish()
}

// poisonRest fills what follows the valid bytes with NaN, on a device with that switch.
func (in *Instance) poisonRest(s *storage) {
	if start, end := derive.RoundUp(s.valid, 4), s.extent.Padded(); in.device.poison && start < end {
		in.transfer(backend.Op{Kind: backend.Fill, To: s.memory.region(0).Slice(start, end-start), Word: poisonWord})
	}
}

func (in *Instance) fits(b *binding) bool {
	for i := range in.slots {
		if in.outgrows(i, b) {
			return false
		}
	}
	return b.ArenaBytes == 0 || in.arena.holds(b.ArenaBytes)
}

func (in *Instance) outgrows(i int, b *binding) bool {
	s := &in.slots[i]
	return s.storage != nil && !s.borrowed && !s.memory.serves(&b.Buffers[i])
}

// grow moves each buffer that b outgrows to larger memory.
func (in *Instance) grow(b *binding) (err error) {
	larger := newReplacement(in)
	defer larger.free()

	if b.ArenaBytes > 0 && !in.arena.holds(b.ArenaBytes) {
		if larger.arena, err = in.engine.alloc(b.ArenaBytes, backend.Local, in.arena); err != nil {
			return fmt.Errorf("%s: temporaries: %w", in.plan.Name, err)
		}
	}
	// Even with nothing to copy, waiting for a submission waits for other instances' uses of shared buffers.
	copies := []backend.Op{{Kind: backend.Barrier}}
	for i := range in.slots {
		if !in.outgrows(i, b) {
			continue
		}
		s, e, buffer := &in.slots[i], &b.Buffers[i], &in.plan.Buffers[i]
		if larger.buffers[i], err = in.engine.allocBuffer(buffer, e, s.memory, s.span()); err != nil {
			return fmt.Errorf("%s: buffer %s: %w", in.plan.Name, buffer.Name, err)
		}
		if n := s.valid; n > 0 {
			copies = append(copies, backend.Op{Kind: backend.Copy, From: s.memory.region(n), To: larger.buffers[i].region(n)})
		}
	}
	if in.binding != nil {
		if err := in.transferNow(context.Background(), copies...); err != nil {
			return err
		}
		in.dropRecordings()
		in.device.stats.Grew(in.plan, b.Dims)
	}
	larger.swap(in)
	return nil
}

// A replacement is new memory for some of an instance's buffers. After swap it is the old, so free is right either way.
type replacement struct {
	arena   allocation
	buffers []allocation // by index in plan.Buffers
}

func newReplacement(in *Instance) *replacement {
	return &replacement{buffers: make([]allocation, len(in.slots))}
}

func (r *replacement) swap(in *Instance) {
	if r.arena.Memory != nil {
		in.arena, r.arena = r.arena, in.arena
	}
	for i := range r.buffers {
		if s := &in.slots[i]; r.buffers[i].Memory != nil {
			s.memory, r.buffers[i] = r.buffers[i], s.memory
		}
	}
}

func (r *replacement) free() {
	for _, a := range r.buffers {
		a.free()
	}
	r.arena.free()
}

// placeOf puts small inputs where the host can write them without a copy on the device.
func placeOf(role plan.Role, bytes int64) backend.Place {
	if (role == plan.In || role == plan.Params) && bytes <= smallBytes {
		return backend.Window
	}
	return backend.Local
}

// initialize sets the buffers that do not start as zero.
func (in *Instance) initialize() error {
	for i, b := range in.plan.Buffers {
		switch b.Role {
		case plan.Table:
			if int64(len(b.Data)) != in.region(i).Size {
				return invalid("%s: table %s has %d bytes, but its shape takes %d", in.plan.Name, b.Name, len(b.Data), in.region(i).Size)
			}
			if err := in.write(i, 0, []byte(b.Data)); err != nil {
				return err
			}
		case plan.Status:
			in.slots[i].valid = in.region(i).Size
			in.transfer(backend.Op{Kind: backend.Fill, To: in.region(i), Word: plan.Unset})
		}
	}
	return nil
}
