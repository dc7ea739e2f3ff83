package vulkan

import (
	"fmt"
	"iter"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// A parted is memory that is larger than one allocation. It is never mapped.
//
// Each part owns partBytes, which is a whole number of slices. So that all of those can be bound, its allocation reaches
// back to a multiple of plan.Alignment and on to one of plan.Padding. What lies in those margins means nothing.
type parted struct {
	parts           []backend.Memory
	size, partBytes int64
}

func (d *device) AllocSlices(size, sliceBytes int64) (backend.Memory, error) {
	// One allocation as large as the limit may well fail, and the margins need room.
	room := d.info.AllocationBytes / 2
	// If parts can start aligned they have no margins, in which the binding of a small slice could have its middle.
	unit := sliceBytes * (plan.Alignment / min(sliceBytes&-sliceBytes, plan.Alignment))
	if unit > room && sliceBytes >= 2*plan.Alignment {
		unit = sliceBytes
	}
	p := &parted{size: size, partBytes: max(room/unit, 1) * unit}
	for start := int64(0); start < size; start += p.partBytes {
		end := (min(start+p.partBytes, size) + plan.Padding - 1) &^ (plan.Padding - 1)
		part, err := d.Alloc(end-start&^(plan.Alignment-1), backend.Local)
		if err != nil {
			p.Free()
			return nil, err
		}
		p.parts = append(p.parts, part)
	}
	return p, nil
}

func (p *parted) Size() int64   { return p.size }
func (p *parted) Bytes() []byte { return nil }

func (p *parted) Free() {
	for _, part := range p.parts {
		part.Free()
	}
}

// inPart returns a region as one of a single allocation: that of the part which owns its middle.
func inPart(r backend.Region) backend.Region {
	p, ok := r.Memory.(*parted)
	if !ok {
		return r
	}
	i := (r.Offset + r.Size/2) / p.partBytes
	return backend.Region{Memory: p.parts[i], Offset: r.Offset - (i*p.partBytes)&^(plan.Alignment-1), Size: r.Size}
}

// checkBindings refuses a region that is not all in one part.
func checkBindings(op *backend.Op) error {
	for _, r := range op.Bindings {
		if part := inPart(r); part.Offset < 0 || part.Offset+part.Size > part.Memory.Size() {
			return fmt.Errorf("kernel %s: a shared buffer is %w to bind whole, since it has been a stack of several allocations", op.Launch.Kernel.Name, backend.ErrTooLarge)
		}
	}
	return nil
}

// pieces cuts regions of one size wherever any of them passes to another part, and yields the offset and size of each piece.
func pieces(a, b backend.Region) iter.Seq2[int64, int64] {
	reach := func(r backend.Region, at int64) int64 {
		if p, ok := r.Memory.(*parted); ok {
			return min(p.partBytes-(r.Offset+at)%p.partBytes, r.Size-at)
		}
		return r.Size - at
	}
	return func(yield func(at, size int64) bool) {
		for at, size := int64(0), int64(0); at < a.Size; at += size {
			if size = min(reach(a, at), reach(b, at)); !yield(at, size) {
				return
			}
		}
	}
}

// inWords widens a piece of a fill to whole words. What that adds is in the margins.
func inWords(b vk.DescriptorBufferInfo) (offset, size uint64) {
	offset = b.Offset &^ 3
	return offset, (b.Offset+b.Range+3)&^3 - offset
}

func isParted(r backend.Region) bool {
	_, ok := r.Memory.(*parted)
	return ok
}

func onHost(r backend.Region) bool { return inPart(r).Memory.(*memory).class.place == backend.Host }
