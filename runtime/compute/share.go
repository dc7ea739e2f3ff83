package compute

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/kiln/kiln/runtime/plan"
)

// Share makes the new instance's buffer with a name the same storage as b, with no copy. Their devices, types and
// shapes must be equal. One storage may back two buffers of an instance only if both have role in.
//
// Operations on shared storage take effect in the order of their calls, whichever instance or goroutine makes them.
// The instance that b belongs to decides the size: resize it first, then the others. The storage lasts until all are closed.
func Share[T Element](name string, b *Buffer[T]) Option {
	s := share{name: name}
	if b == nil {
		s.err = invalid("the buffer to share as %s is nil", name)
	} else {
		s.handle = b.handle
	}
	return func(c *config) { c.shares = append(c.shares, s) }
}

type share struct {
	name string
	handle
}

var lastRank atomic.Uint64

func (in *Instance) borrow(s share) error {
	if s.err != nil {
		return s.err
	}
	i, err := in.find(s.name)
	if err != nil {
		return err
	}
	mine, theirs := &in.plan.Buffers[i], &s.in.plan.Buffers[s.index]
	switch {
	case s.in.device != in.device:
		return invalid("cannot share %s as %s: it is on another device", theirs.Name, mine.Name)
	case theirs.Type != mine.Type:
		return invalid("cannot share %s as %s: it holds %s, not %s", theirs.Name, mine.Name, theirs.Type, mine.Type)
	case in.slots[i].storage != nil:
		return invalid("buffer %s is shared twice", mine.Name)
	}
	storage, err := s.in.lend(s.index)
	if err != nil {
		return err
	}
	in.slots[i] = slot{storage: storage, borrowed: true}
	for j, other := range in.plan.Buffers {
		if j != i && in.slots[j].storage == storage && (mine.Role != plan.In || other.Role != plan.In) {
			return invalid("buffers %s and %s cannot be the same storage: kernels write one while they use the other", other.Name, mine.Name)
		}
	}
	in.addShared(i)
	return nil
}

// lend returns the storage of buffer i for another instance to use.
func (in *Instance) lend(i int) (*storage, error) {
	if err := in.enterAlone(); err != nil {
		return nil, err
	}
	defer in.leave()
	s := &in.slots[i]
	if s.rank == 0 {
		s.mu.Lock() // as enterAlone would have
		in.locked++
		s.rank = lastRank.Add(1)
		in.addShared(i)
	}
	if err := in.publish(); err != nil {
		return nil, err
	}
	s.users.Add(1)
	return s.storage, nil
}

// addShared lists buffer i as shared, once for each storage.
func (in *Instance) addShared(i int) {
	at, found := slices.BinarySearchFunc(in.shared, in.slots[i].rank, func(j int, rank uint64) int { return cmp.Compare(in.slots[j].rank, rank) })
	if !found {
		in.shared = slices.Insert(in.shared, at, i)
	}
}

// An access says whether an operation may change buffers that the spec only reads.
type access bool

const (
	exclusive access = true
	running   access = false
)

// lockShared keeps other instances from changing the shared buffers, and from using those that this one may change,
// until leave. The locks need not outlast submission, since the device runs submissions in order.
func (in *Instance) lockShared(a access) error {
	for _, i := range in.shared {
		if err := in.slots[i].mu.acquire(in.ctx, a == exclusive || in.plan.Buffers[i].Role != plan.In); err != nil {
			return err
		}
		in.locked++
	}
	return nil
}

func (in *Instance) unlockShared() {
	for _, i := range in.shared[:in.locked] {
		in.slots[i].mu.release()
	}
	in.locked = 0
}

// publish submits what other instances must see: to them a shared buffer is always settled, with no transfer pending.
func (in *Instance) publish() error {
	if len(in.shared) == 0 {
		return nil
	}
	for _, i := range in.shared {
		if !in.slots[i].borrowed {
			if err := in.settle(i); err != nil {
				return err
			}
		}
	}
	return in.submit(context.Background(), nil, false)
}

// checkOwner fails if buffer i is borrowed, and its owner's shape is not that in b.
func (in *Instance) checkOwner(i int, b *binding) error {
	s, want := &in.slots[i], b.Buffers[i].Shape
	if s.borrowed && !slices.Equal(s.extent.Shape, want) {
		return invalid("%s: buffer %s has shape %v, but the buffer that it shares has shape %v; resize the owner first, then this instance",
			in.plan.Name, in.plan.Buffers[i].Name, want, s.extent.Shape)
	}
	return nil
}

func (in *Instance) checkBorrowed(b *binding) error {
	for i := 0; i < len(in.slots) && len(in.shared) > 0; i++ {
		if err := in.checkOwner(i, b); err != nil {
			return err
		}
	}
	return nil
}

// takeShared locks the shared buffers for a run, and catches up with what other instances have done to them since the last.
func (in *Instance) takeShared(u *usage) error {
	if err := in.lockShared(running); err != nil {
		return err
	}
	if slices.ContainsFunc(in.shared, in.elsewhere) {
		in.unlockShared()
		if err := in.lockShared(exclusive); err != nil {
			return err
		}
	}
	if err := in.checkBorrowed(in.binding); err != nil || len(in.shared) == 0 {
		return err
	}
	for i, used := range u.uses {
		if !used {
			continue
		}
		if err := in.claim(i); err != nil {
			return err
		}
	}
	for _, i := range in.shared {
		if s := &in.slots[i]; s.seen != s.memory.Memory {
			in.dropRecordings()
			s.seen = s.memory.Memory
		}
	}
	return nil
}
