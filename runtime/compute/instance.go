package compute

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/kiln/kiln/runtime/internal/lru"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// An Instance is a plan with its buffers on a device. Generated code wraps one. Once neither it
// nor any of its buffers is reachable the collector frees it, but only Close does so at a known time.
type Instance struct{ *instanceState }

type instanceState struct {
	device  *Device
	plan    *plan.Plan
	group   *group // nil without other ranks
	cleanup runtime.Cleanup

	mu     lock // held by each exported method; see enter
	closed bool
	// ctx is that of the operation in progress.
	ctx  context.Context
	call callContext

	// Where it runs.
	seat
	spare seat
	// displaced, if not nil, is why it runs on the Go loops of a device that is a GPU.
	displaced error

	// Memory.
	binding *binding
	slots   []slot // by index in plan.Buffers
	arena   allocation
	shared  []int // one buffer for each shared storage, in the order of locking
	locked  int   // how many of those the operation holds

	recordings *lru.Cache[*recording]
	// retired has the recordings that have left the cache while a run may still use them.
	retired []*recording

	walker
	runState

	// Scratch space.
	dims    []int64
	key     []byte
	entries [1]int32
	scratch []byte
}

// An Option changes how an instance is made.
type Option func(*config)

type config struct {
	shares  []share
	comm    mpi.Comm
	hasComm bool
}

// Load makes an instance of p. The dims are those of p.Dims that are not hidden.
func Load(dev *Device, p *plan.Plan, dims []int, opts ...Option) (*Instance, error) {
	if dev == nil {
		return nil, invalid("%s: the device is nil", p.Name)
	}
	if p.Version != plan.Version1 {
		return nil, invalid("%s: the plan has format %d, and this runtime knows format %d", p.Name, p.Version, plan.Version1)
	}
	var c config
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	p, group, err := c.choosePlan(p)
	if err != nil {
		return nil, err
	}
	state := &instanceState{
		device:   dev,
		plan:     p,
		group:    group,
		ctx:      context.Background(),
		slots:    make([]slot, len(p.Buffers)),
		walker:   newWalker(p, dev.backend.Info()),
		runState: newRunState(p),
		dims:     make([]int64, len(p.Dims)),
	}
	state.recordings = lru.New(cacheEntries, cacheOps, (&Instance{state}).retire)
	in := &Instance{state}
	in.cleanup = runtime.AddCleanup(in, cleanUpInstance, state)
	if err := in.load(dims, c.shares); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Instance) load(dims []int, shares []share) error {
	if err := in.enter(context.Background()); err != nil {
		return err
	}
	defer in.leave()
	if err := in.agree(in.attach(shares)); err != nil {
		return err
	}
	return in.resize(dims)
}

// attach gives a new instance its seats and its storages, and locks those that it shares.
func (in *Instance) attach(shares []share) (err error) {
	if err := in.device.register(in); err != nil {
		return err
	}
	if in.seat, err = newSeat(in.device.engine, in.plan.Shaders); err != nil {
		return err
	}
	in.device.stats.Loaded(in.plan)
	if in.spare, err = newSeat(in.device.loops, nil); err != nil {
		return err
	}
	for _, s := range shares {
		if err := in.borrow(s); err != nil {
			return err
		}
	}
	for i, b := range in.plan.Buffers {
		if s := &in.slots[i]; b.Role != plan.Temp && s.storage == nil {
			s.storage = new(storage)
			s.users.Store(1)
		}
	}
	return in.lockShared(exclusive)
}

// Close waits for the runs in flight, then frees everything. It returns their fault unless an earlier call has.
// Closing again does nothing.
func (in *Instance) Close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil
	}
	in.cleanup.Stop()
	fault := in.withFault(func() error { return nil })
	return errors.Join(fault, in.free(), in.group.close())
}

// free waits for the runs in flight, and frees all that is on the device. It may be repeated.
func (in *Instance) free() error {
	if in.closed {
		return nil
	}
	in.closed = true
	defer in.device.unregister(in)
	if in.engine == nil {
		return nil
	}
	in.pending = nil
	err := in.awaitSeats()
	in.dropRecordings()
	// The wait fails only if the device has, and then nothing runs.
	in.freeRetired(in.last)
	in.vacate()
	in.spare.vacate()
	for i := range in.slots {
		in.slots[i].release()
	}
	in.arena.free()
	in.earlier.free()
	in.device.stats.Closed(in.plan)
	return err
}

// find returns the index of the buffer that the host knows by name.
func (in *Instance) find(name string) (int, error) {
	i := slices.IndexFunc(in.plan.Buffers, func(b plan.Buffer) bool {
		return b.Name == name && (b.Role == plan.In || b.Role == plan.Out || b.Role == plan.State)
	})
	if i < 0 {
		return i, invalid("%s has no in, out or state buffer %q", in.plan.Name, name)
	}
	return i, nil
}
