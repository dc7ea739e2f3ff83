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
// and the device, which are the other inputs, are fixed for the cache that holds it.
type binding struct {
	*derive.Layout
	refusal error
	key     string
}

func (in *Instance) lookUp(dims []int64) *binding {
	in.key = in.key[:0]
	for _, dim := range dims {
		in.key = binary.AppendVarint(in.key, dim)
	}
	b, ok := in.bindings.Get(in.key)
	in.device.stats.Layouts.Count(ok)
	if !ok {
		b = &binding{key: string(in.key)}
		b.Layout, b.refusal = derive.New(in.plan, slices.Clone(dims), in.device.backend.Info())
		in.device.stats.Layouts.Evicted(in.bindings.Add(in.key, b, 1))
	}
	return b
}

// Resize changes the dims that are not hidden. A buffer whose shape stays is kept, and so are the leading rows of
// one whose first extent alone changes; the rest is zero. It allocates only past the bytes already held,
// and on failure changes nothing.
func (in *Instance) Resize(dims []int) error {
	if err := in.enter(exclusive); err != nil {
		return err
	}
	defer in.leave(exclusive)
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
	if err := in.countKeptEntries(dims); err != nil {
		return err
	}
	if err := in.bind(dims); err != nil {
		return err
	}
	in.fitRowPointers(old)
	return nil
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
		s.valid, s.extent, s.fresh = s.kept(e), e, false
		if in.device.poison {
			start := derive.RoundUp(s.valid, 4)
			in.transfer(backend.Op{Kind: backend.Fill, To: s.memory.region(0).Slice(start, e.Padded()-start), Word: poisonWord})
		}
	}
	if first {
		if err := in.initialize(); err != nil {
			return err
		}
	}
	return in.publish()
}

// kept returns the number of leading bytes that keep their meaning at a new extent.
func (s *storage) kept(e *derive.Extent) int64 {
	if s.extent == nil || len(e.Shape) > 0 && !slices.Equal(s.extent.Shape[1:], e.Shape[1:]) {
		return 0
	}
	return min(s.valid, e.Bytes)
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
	return s.storage != nil && !s.borrowed && !s.memory.holds(b.Buffers[i].Padded())
}

// grow moves each buffer that b outgrows to larger memory.
func (in *Instance) grow(b *binding) (err error) {
	// After the swap below these hold the old memory, so what is freed is right either way.
	var arena allocation
	larger := make([]allocation, len(in.slots))
	defer func() {
		for _, a := range append(larger, arena) {
			a.free()
		}
	}()

	if b.ArenaBytes > 0 && !in.arena.holds(b.ArenaBytes) {
		if arena, err = in.device.alloc(b.ArenaBytes, backend.Local, in.arena); err != nil {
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
		if larger[i], err = in.device.alloc(e.Padded(), placeOf(buffer.Role, e.Bytes), s.memory); err != nil {
			return fmt.Errorf("%s: buffer %s: %w", in.plan.Name, buffer.Name, err)
		}
		if n := s.kept(e); n > 0 {
			copies = append(copies, backend.Op{Kind: backend.Copy, From: s.memory.region(n), To: larger[i].region(n)})
		}
	}
	if in.binding != nil {
		if err := in.transferNow(context.Background(), copies...); err != nil {
			return err
		}
		in.recordings.Clear()
		in.device.stats.Grew(in.plan, b.Dims)
	}
	if arena.Memory != nil {
		in.arena, arena = arena, in.arena
	}
	for i := range larger {
		if s := &in.slots[i]; larger[i].Memory != nil {
			s.memory, larger[i] = larger[i], s.memory
		}
	}
	return nil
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
