package compute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/internal/lru"
	"github.com/kiln/kiln/runtime/internal/team"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// An Instance is a plan with its buffers on a device. Generated code wraps one.
type Instance struct {
	device *Device
	plan   *plan.Plan
	group  *group // nil without other ranks

	mu     sync.Mutex // held by each exported method; see enter
	closed bool

	// Memory.
	binding *binding
	slots   []slot // by index in plan.Buffers
	arena   allocation
	shared  []int // one buffer for each shared storage, in the order of locking

	// The derivation cache.
	bindings   *lru.Cache[*binding]
	recordings *lru.Cache[*recording]

	stream
	walker
	runState

	// Scratch space.
	dims    []int64
	key     []byte
	entries [1]int32
	copier  team.Copier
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
	in := &Instance{
		device:   dev,
		plan:     p,
		group:    group,
		slots:    make([]slot, len(p.Buffers)),
		bindings: lru.New[*binding](cacheEntries, cacheEntries, nil),
		walker:   newWalker(p, dev.backend.Info()),
		runState: newRunState(p),
		dims:     make([]int64, len(p.Dims)),
		copier:   team.Copier{Team: dev.team},
	}
	in.recordings = lru.New(cacheEntries, cacheOps, in.release)
	if err := in.load(dims, c.shares); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Instance) load(dims []int, shares []share) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.agree(in.attach(shares)); err != nil {
		return err
	}
	in.lockShared(exclusive)
	defer in.unlockShared(exclusive)
	return in.resize(dims)
}

// attach gives a new instance its queue and its storages.
func (in *Instance) attach(shares []share) (err error) {
	if err := in.device.register(in); err != nil {
		return err
	}
	if in.queue, err = in.device.backend.NewQueue(in.plan.Shaders); err != nil {
		return err
	}
	in.device.stats.Loaded(in.plan)
	for _, s := range shares {
		if err := in.borrow(s); err != nil {
			return err
		}
	}
	for i, b := range in.plan.Buffers {
		if s := &in.slots[i]; b.Role != plan.Temp && s.storage == nil {
			s.storage = &storage{users: 1}
		}
	}
	return nil
}

// An access says whether an operation may change buffers that the spec only reads.
type access bool

const (
	exclusive access = true
	running   access = false
)

// enter starts an exported operation. Unless it fails, leave must follow.
func (in *Instance) enter(a access) error {
	in.mu.Lock()
	if in.closed {
		in.mu.Unlock()
		return fmt.Errorf("%s: %w", in.plan.Name, ErrClosed)
	}
	in.lockShared(a)
	return nil
}

func (in *Instance) leave(a access) {
	in.unlockShared(a)
	in.mu.Unlock()
}

// Close waits for the runs in flight, then frees everything. It returns their fault unless an earlier call has. Closing again does nothing.
func (in *Instance) Close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil
	}
	in.closed = true
	defer in.device.unregister(in)
	if in.queue == nil {
		return in.group.close()
	}
	ctx := context.Background()
	fault := in.withFault(ctx, func() error { return nil })
	in.pending = nil
	err := in.await(ctx, in.last)
	in.recordings.Clear()
	in.queue.Close()
	in.bindings.Clear()
	for i := range in.slots {
		in.slots[i].release()
	}
	in.arena.free()
	in.earlier.free()
	in.mailbox.free()
	in.device.stats.Closed(in.plan)
	return errors.Join(fault, err, in.group.close())
}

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
	if s.storage == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.users == 0 {
		s.memory.free()
	}
}

// A storage holds a buffer that lasts between runs.
type storage struct {
	// mu guards the fields and the contents, once the storage is shared.
	mu     sync.RWMutex
	rank   uint64 // 0 unless shared; storages are locked in order of rank
	users  int
	memory allocation
	extent *derive.Extent
	// valid is the number of leading bytes that hold data. The rest mean zero, and are
	// cleared only when something is about to read them, since a Write usually comes first.
	valid int64
}

// region returns the bytes of buffer i, without padding.
func (in *Instance) region(i int) backend.Region {
	e := &in.binding.Buffers[i]
	if s := in.slots[i].storage; s != nil {
		return s.memory.region(e.Bytes)
	}
	return backend.Region{Memory: in.arena.Memory, Offset: e.Offset, Size: e.Bytes}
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
