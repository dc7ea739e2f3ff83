package compute

import (
	"cmp"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/pool"
)

// write stores data at a byte offset in buffer i, after all submitted work and before all later work.
func (in *Instance) write(i int, offset int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if err := in.claim(i); err != nil {
		return err
	}
	s, to := &in.slots[i], in.region(i).Slice(offset, int64(len(data)))
	if s.storage != nil && to.Size < s.extent.Bytes && (offset > s.valid || s.former != nil) {
		if err := in.settle(i); err != nil {
			return err
		}
	}
	s.fresh = false
	if err := in.store(to, data, s.storage != nil && s.rank == 0); err != nil {
		return err
	}
	if s.storage != nil {
		s.valid, s.former = min(max(s.valid, offset+to.Size), s.extent.Bytes), nil
	}
	return nil
}

// store takes the cheapest way to the device. Private says that no other instance can be using the region.
func (in *Instance) store(to backend.Region, data []byte, private bool) error {
	switch {
	case in.engine.direct():
		if err := in.drain(in.ctx); err != nil {
			return err
		}
		in.copier.Copy(to.Bytes(), data)
	case private && to.Memory.Bytes() != nil && in.idle() && !in.willWrite(to):
		copy(to.Bytes(), data)
	case len(data) <= smallBytes:
		return in.post(to, data)
	default:
		return in.upload(to, data)
	}
	return nil
}

// post leaves data in the mailbox, for the next submission to pick up.
func (in *Instance) post(to backend.Region, data []byte) error {
	in.device.stats.Staging.Count(in.letters != nil)
	if err := in.reserveMailbox(); err != nil {
		return err
	}
	// Devices copy faster from aligned addresses.
	size := int(derive.RoundUp(to.Size, 16))
	if in.letters.Used()+size > mailboxBytes || len(in.pending) >= maxPending {
		if err := in.drain(in.ctx); err != nil {
			return err
		}
	}
	from := in.mailbox.region(0).Slice(int64(in.letters.Used()), to.Size)
	letter, _ := in.letters.Alloc(size)
	copy(letter, data)
	in.transfer(backend.Op{Kind: backend.Copy, From: from, To: to})
	return nil
}

func (in *Instance) reserveMailbox() (err error) {
	if in.letters != nil || in.engine.direct() {
		return nil
	}
	if in.mailbox, err = in.engine.alloc(mailboxBytes, backend.Host, allocation{}); err == nil {
		in.letters = pool.NewArena(in.mailbox.Bytes())
	}
	return err
}

var zeros [4]byte

const clearBytes = 32 << 20

// settle makes the bytes of stored buffer i say what they mean: it puts them in place, and clears the part that only means zero.
func (in *Instance) settle(i int) error {
	if err := in.reshape(i); err != nil {
		return err
	}
	s, r := &in.slots[i], in.region(i)
	if s.valid == r.Size {
		return nil
	}
	// Fills are in whole words.
	start := derive.RoundUp(s.valid, 4)
	if err := in.write(i, s.valid, zeros[:min(start, r.Size)-s.valid]); err != nil {
		return err
	}
	// The Go loops finish a transfer whatever the context says, so a long one goes in parts.
	for ; in.engine.direct() && r.Size-start > clearBytes; start += clearBytes {
		if err := cmp.Or(in.ctx.Err(), in.transferNow(in.ctx, backend.Op{Kind: backend.Fill, To: r.Slice(start, clearBytes)})); err != nil {
			return err
		}
		s.valid = start + clearBytes
	}
	in.transfer(backend.Op{Kind: backend.Fill, To: r.Slice(start, derive.RoundUp(r.Size, 4)-start)})
	s.valid = r.Size
	return nil
}

// read loads data from a byte offset in stored buffer i, after all submitted work.
func (in *Instance) read(i int, offset int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if err := in.claim(i); err != nil {
		return err
	}
	if err := in.settle(i); err != nil {
		return err
	}
	ctx, s, whole := in.ctx, &in.slots[i], in.region(i)
	from := whole.Slice(offset, int64(len(data)))
	switch {
	case in.engine.direct():
		if err := in.drain(ctx); err != nil {
			return err
		}
		in.copier.Copy(data, from.Bytes())
	case whole.Size <= smallBytes && s.rank == 0:
		if !s.fresh {
			if err := in.reserveMirror(i); err != nil {
				return err
			}
			if err := in.submitWith(ctx, in.mirrorOp(i)); err != nil {
				return err
			}
		}
		if err := in.await(ctx, in.last); err != nil {
			return err
		}
		s.fresh, s.wanted = true, true
		copy(data, in.mirror(i)[offset:])
	default:
		return in.download(from, data)
	}
	return nil
}

// reserveMirror makes the mirror of buffer i large enough.
func (in *Instance) reserveMirror(i int) error {
	s, size := &in.slots[i], in.binding.Buffers[i].Padded()
	in.device.stats.Staging.Count(s.mirror.holds(size))
	if s.mirror.holds(size) {
		return nil
	}
	if s.mirror.Memory != nil {
		if err := in.await(in.ctx, in.last); err != nil {
			return err
		}
		in.dropRecordings()
	}
	larger, err := in.engine.alloc(size, backend.Host, s.mirror)
	if err != nil {
		return err
	}
	s.mirror.free()
	s.mirror, s.fresh = larger, false
	return nil
}

func (in *Instance) mirrorOp(i int) backend.Op {
	from := in.region(i)
	return backend.Op{Kind: backend.Copy, From: from, To: in.slots[i].mirror.region(from.Size)}
}

// mirror returns the host's copy of buffer i.
func (in *Instance) mirror(i int) []byte { return in.mirrorOp(i).To.Bytes() }
