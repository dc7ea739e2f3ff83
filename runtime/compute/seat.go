package compute

import (
	"context"
	"errors"
	"fmt"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/lru"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/plan"
)

// A seat is what an instance has on one engine, apart from its buffers. On a GPU that was not
// named an instance has a spare one on the Go loops, and runs there whatever the GPU cannot.
type seat struct {
	engine   *engine // nil for no seat
	bindings *lru.Cache[*binding]
	copier   team.Copier
	stream
}

// newSeat returns no seat for a nil engine.
func newSeat(e *engine, shaders plan.Files) (seat, error) {
	if e == nil {
		return seat{}, nil
	}
	queue, err := e.backend.NewQueue(shaders)
	if err != nil {
		return seat{}, err
	}
	return seat{e, lru.New[*binding](cacheEntries, cacheEntries, nil), team.Copier{Team: e.parent.team}, stream{queue: queue}}, nil
}

// vacate must follow the end of the seat's work, and the freeing of its recordings.
func (s *seat) vacate() {
	if s.engine != nil {
		s.queue.Close()
		s.bindings.Clear()
		s.mailbox.free()
	}
}

// DeviceOf says where an instance runs now, and why. That is its device, unless no device
// was named and the GPU cannot run the spec at the current dims; it is then the Go loops.
func DeviceOf(m Generated) DeviceInfo {
	in := instanceOf(m)
	if in == nil {
		return DeviceInfo{}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.displaced != nil {
		return describe(in.engine.backend.Info(), in.displaced.Error())
	}
	return in.device.Info()
}

// mayFallBack reports whether the Go loops are on hand, and might do what the GPU has refused with err.
func (in *Instance) mayFallBack(err error) bool {
	return in.spare.engine != nil && in.displaced == nil && (errors.Is(err, ErrUnsupported) || errors.Is(err, ErrTooLarge))
}

// fallBack moves the instance to the Go loops, because the GPU has refused it.
func (in *Instance) fallBack(refusal error) error {
	err := in.changeSeats()
	if err == nil {
		in.displaced = refusal
	}
	return err
}

// comeBack returns a displaced instance to the GPU if that can run it now. A failure only gives a new reason to stay.
func (in *Instance) comeBack() {
	if in.displaced != nil {
		in.displaced = in.changeSeats()
	}
}

// changeSeats moves the instance, at its current dims, to its spare seat. On failure nothing changes.
// Shared buffers stay where they are until they are claimed.
func (in *Instance) changeSeats() error {
	if in.binding != nil {
		b := in.lookUpAt(&in.spare, in.binding.Dims)
		if b.refusal != nil {
			return b.refusal
		}
		if err := in.moveBuffers(b); err != nil {
			return fmt.Errorf("%s: moving to %s: %w", in.plan.Name, in.spare.engine.backend.Info().Name, err)
		}
		in.binding = b
	}
	in.seat, in.spare = in.spare, in.seat
	in.suit(in.engine.backend.Info())
	return nil
}

// moveBuffers replaces all memory that is the instance's alone with memory of the spare seat, which has the binding b.
func (in *Instance) moveBuffers(b *binding) (err error) {
	private := func(i int) bool { return in.slots[i].storage != nil && in.slots[i].rank == 0 }
	for i := range in.slots {
		if private(i) {
			if err := in.reshape(i); err != nil {
				return err
			}
		}
	}
	if err := in.drain(in.ctx); err != nil {
		return err
	}
	moved := newReplacement(in)
	defer moved.free()
	if b.ArenaBytes > 0 {
		if moved.arena, err = in.spare.engine.alloc(b.ArenaBytes, backend.Local, allocation{}); err != nil {
			return err
		}
	}
	for i := range in.slots {
		if private(i) {
			if moved.buffers[i], err = in.carry(i, &in.seat, &in.spare); err != nil {
				return err
			}
		}
	}
	in.dropRecordings()
	in.arena.free()
	in.earlier.free()
	in.arena, in.earlier = allocation{}, allocation{}
	moved.swap(in)
	for i := range in.slots {
		s := &in.slots[i]
		s.mirror.free()
		s.mirror, s.fresh = allocation{}, false
	}
	return nil
}

// elsewhere reports whether stored buffer i is on the engine of the spare seat. Only a shared one can be.
func (in *Instance) elsewhere(i int) bool {
	s := &in.slots[i]
	return s.storage != nil && s.memory.engine != nil && s.memory.engine != in.engine
}

// claim moves buffer i to the instance's engine if it is elsewhere. Its lock must then be held for writing.
func (in *Instance) claim(i int) error {
	if !in.elsewhere(i) {
		return nil
	}
	// Waiting for a submission waits for other instances' uses of the buffer.
	if err := in.spare.transferNow(in.ctx); err != nil {
		return err
	}
	moved, err := in.carry(i, &in.spare, &in.seat)
	if err != nil {
		return fmt.Errorf("%s: buffer %s: %w", in.plan.Name, in.plan.Buffers[i].Name, err)
	}
	s := in.slots[i].storage
	s.memory.free()
	s.memory = moved
	return nil
}

// carry returns a copy, on one seat's engine, of stored buffer i on the other's. One of them is the Go loops.
func (in *Instance) carry(i int, from, to *seat) (allocation, error) {
	s := in.slots[i].storage
	moved, err := to.engine.allocBuffer(&in.plan.Buffers[i], s.extent, allocation{}, 0)
	switch {
	case err != nil || s.valid == 0:
	case to.engine.direct():
		err = from.download(s.memory.region(s.valid), moved.region(s.valid).Bytes())
	default:
		err = to.upload(moved.region(s.valid), s.memory.region(s.valid).Bytes())
	}
	if err != nil {
		moved.free()
		return allocation{}, err
	}
	return moved, nil
}

// awaitSeats waits for all that the instance has submitted, on either seat.
func (in *Instance) awaitSeats() error {
	ctx := context.Background()
	return errors.Join(in.await(ctx, in.last), in.spare.await(ctx, in.spare.last))
}
