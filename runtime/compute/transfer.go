package compute

import (
	"context"
	"errors"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/pool"
)

// write stores data at a byte offset in buffer i, after all submitted work and before all later work.
func (in *Instance) write(i int, offset int64, data []byte) error {
	s, to := &in.slots[i], in.region(i).Slice(offset, int64(len(data)))
	if len(data) == 0 {
		return nil
	}
	if s.storage != nil && offset > s.valid {
		if err := in.settle(i); err != nil {
			return err
		}
	}
	s.fresh = false
	if err := in.store(to, data, s.storage != nil && s.rank == 0); err != nil {
		return err
	}
	if s.storage != nil {
		s.valid = max(s.valid, offset+to.Size)
	}
	return nil
}

// store takes the cheapest way to the device. Private says that no other instance can be using the region.
func (in *Instance) store(to backend.Region, data []byte, private bool) error {
	switch {
	case in.device.direct():
		if err := in.drain(context.Background()); err != nil {
			return err
		}
		in.copier.Copy(to.Bytes(), data)
	case private && to.Memory.Bytes() != nil && in.idle() && !in.willWrite(to):
		copy(to.Bytes(), data)
	case len(data) <= smallBytes:
		return in.post(to, data)
	default:
		return in.device.withStaging(func(area *stagingArea) error { return in.upload(area, to, data) })
	}
	return nil
}

// post leaves data in the mailbox, for the next submission to pick up.
func (in *Instance) post(to backend.Region, data []byte) (err error) {
	in.device.stats.Staging.Count(in.letters != nil)
	if in.letters == nil {
		if in.mailbox, err = in.device.alloc(mailboxBytes, backend.Host, allocation{}); err != nil {
			return err
		}
		in.letters = pool.NewArena(in.mailbox.Bytes())
	}
	// Devices copy faster from aligned addresses.
	size := int(derive.RoundUp(to.Size, 16))
	if in.letters.Used()+size > mailboxBytes || len(in.pending) >= maxPending {
		if err := in.drain(context.Background()); err != nil {
			return err
		}
	}
	from := in.mailbox.region(0).Slice(int64(in.letters.Used()), to.Size)
	letter, _ := in.letters.Alloc(size)
	copy(letter, data)
	in.transfer(backend.Op{Kind: backend.Copy, From: from, To: to})
	return nil
}

var zeros [4]byte

// settle clears the part of stored buffer i that so far only means zero.
func (in *Instance) settle(i int) error {
	s, r := &in.slots[i], in.region(i)
	if s.valid == r.Size {
		return nil
	}
	// Fills are in whole words.
	start := derive.RoundUp(s.valid, 4)
	if err := in.write(i, s.valid, zeros[:min(start, r.Size)-s.valid]); err != nil {
		return err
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
	if err := in.settle(i); err != nil {
		return err
	}
	ctx, s, whole := context.Background(), &in.slots[i], in.region(i)
	from := whole.Slice(offset, int64(len(data)))
	switch {
	case in.device.direct():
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
		return in.device.withStaging(func(area *stagingArea) error { return in.download(area, from, data) })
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
		if err := in.await(context.Background(), in.last); err != nil {
			return err
		}
		in.recordings.Clear()
	}
	larger, err := in.device.alloc(size, backend.Host, s.mirror)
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

// Large transfers pass through the two halves of a staging area in turn: the host copies one while the device copies the other.
const (
	stagingAreas  = 4
	halfBytes     = 8 << 20
	minChunkBytes = 512 << 10
)

type stagingArea struct {
	allocation
	used bool
}

func (d *Device) newStagingArea() (*stagingArea, error) {
	a, err := d.alloc(2*halfBytes, backend.Host, allocation{})
	return &stagingArea{allocation: a}, err
}

func (d *Device) withStaging(use func(*stagingArea) error) error {
	return d.staging.With(func(area *stagingArea) error {
		d.stats.Staging.Count(area.used)
		area.used = true
		return use(area)
	})
}

// chunk returns the kth piece of a transfer of size bytes: its offset, and its place in the area, which is empty past the end.
func (a *stagingArea) chunk(k int, size int64) (int64, backend.Region) {
	// A transfer takes at least four chunks if they are worth a submission, so that most of it overlaps.
	step := min(max(derive.RoundUp(size/4, 4096), minChunkBytes), halfBytes)
	offset := int64(k) * step
	return offset, a.region(0).Slice(int64(k%2)*halfBytes, max(min(step, size-offset), 0))
}

func (in *Instance) upload(area *stagingArea, to backend.Region, data []byte) (err error) {
	ctx := context.Background()
	var users [2]backend.Ticket
	for k := 0; err == nil; k++ {
		offset, half := area.chunk(k, to.Size)
		if half.Size == 0 {
			break
		}
		if err = in.await(ctx, users[k%2]); err == nil {
			in.copier.Copy(half.Bytes(), data[offset:][:half.Size])
			err = in.submitWith(ctx, backend.Op{Kind: backend.Copy, From: half, To: to.Slice(offset, half.Size)})
			users[k%2] = in.last
		}
	}
	// Whatever happened, the device must be done with the area before it goes back.
	return errors.Join(err, in.await(ctx, in.last))
}

func (in *Instance) download(area *stagingArea, from backend.Region, data []byte) (err error) {
	ctx := context.Background()
	request := func(k int) error {
		offset, half := area.chunk(k, from.Size)
		if half.Size == 0 {
			return nil
		}
		return in.submitWith(ctx, backend.Op{Kind: backend.Copy, From: from.Slice(offset, half.Size), To: half})
	}
	err = request(0)
	for k := 0; err == nil; k++ {
		offset, half := area.chunk(k, from.Size)
		if half.Size == 0 {
			break
		}
		arrival := in.last
		if err = errors.Join(request(k+1), in.await(ctx, arrival)); err == nil {
			in.copier.Copy(data[offset:][:half.Size], half.Bytes())
		}
	}
	return errors.Join(err, in.await(ctx, in.last))
}
