package vulkan

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
	"github.com/kiln/kiln/runtime/plan"
)

// Drivers allocate slowly and may allow only 4096 allocations, so small ones are slots of a slab.
const (
	maxSlotBytes = 256 << 10
	maxSlabBytes = 2 << 20
)

// A block is one Vulkan allocation under one buffer.
type block struct {
	memory vk.DeviceMemory
	buffer vk.Buffer
	mapped []byte
	slots  int
	used   uint64 // a bit for each slot
}

type slabClass struct {
	place     backend.Place
	slotBytes int64
}

// A memory is one slot of a block.
type memory struct {
	device *device
	block  *block
	class  slabClass
	slot   int
}

func (m *memory) Size() int64 { return m.class.slotBytes }

func (m *memory) offset() int64 { return int64(m.slot) * m.class.slotBytes }

func (m *memory) Bytes() []byte {
	if m.block.mapped == nil {
		return nil
	}
	return m.block.mapped[m.offset():][:m.Size()]
}

// locate returns where a region lies, as Vulkan sees it.
func locate(r backend.Region) vk.DescriptorBufferInfo {
	r = inPart(r)
	m := r.Memory.(*memory)
	return vk.DescriptorBufferInfo{Buffer: m.block.buffer, Offset: uint64(m.offset() + r.Offset), Range: uint64(r.Size)}
}

func (d *device) Alloc(size int64, place backend.Place) (backend.Memory, error) {
	if d.options.Staged && place == backend.Window {
		place = backend.Local
	}
	class, slots := slabClass{place, size}, 1
	if size <= maxSlotBytes {
		class.slotBytes = 1 << bits.Len64(uint64(max(size, plan.Alignment)-1))
		slots = int(min(64, maxSlabBytes/class.slotBytes))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.slabs[class], func(b *block) bool { return bits.OnesCount64(b.used) < b.slots })
	if i < 0 {
		b := &block{slots: slots}
		if err := d.allocate(b, class.slotBytes*int64(slots), place); err != nil {
			d.api.Destroy(d.handle, b.buffer, b.memory)
			return nil, failure(fmt.Sprintf("allocating %d bytes on %s", size, d.info.Name), err)
		}
		i, d.slabs[class] = len(d.slabs[class]), append(d.slabs[class], b)
	}
	b := d.slabs[class][i]
	slot := bits.TrailingZeros64(^b.used)
	b.used |= 1 << slot
	return &memory{d, b, class, slot}, nil
}

func (m *memory) Free() {
	d, b := m.device, m.block
	d.mu.Lock()
	defer d.mu.Unlock()
	if b.used &^= 1 << m.slot; b.used != 0 {
		return
	}
	d.api.Destroy(d.handle, b.buffer, b.memory)
	d.slabs[m.class] = slices.DeleteFunc(d.slabs[m.class], func(other *block) bool { return other == b })
	if len(d.slabs[m.class]) == 0 {
		delete(d.slabs, m.class)
	}
}

func (d *device) allocate(b *block, size int64, place backend.Place) (err error) {
	if uint64(size) > d.adapter.maxAlloc {
		return fmt.Errorf("%w: one allocation holds at most %d bytes", backend.ErrOutOfMemory, d.adapter.maxAlloc)
	}
	const usage = vk.BufferUsageStorageBuffer | vk.BufferUsageTransferSrc | vk.BufferUsageTransferDst
	if b.buffer, err = d.api.CreateBuffer(d.handle, size, usage); err != nil {
		return err
	}
	needs := d.api.GetBufferMemoryRequirements(d.handle, b.buffer)
	err = vk.ErrorOutOfDeviceMemory
	for _, index := range memoryTypes(&d.adapter.memory, needs, place) {
		if b.memory, err = d.api.AllocateMemory(d.handle, needs.Size, index); err != nil {
			continue
		}
		if place != backend.Local && d.adapter.memory.MemoryTypes[index].PropertyFlags&mappable == mappable {
			// A Window does without a mapping.
			if b.mapped, err = d.api.MapMemory(d.handle, b.memory, size); err != nil && place == backend.Host {
				return err
			}
		}
		return d.api.BindBufferMemory(d.handle, b.buffer, b.memory)
	}
	return err
}

// Every device has coherent memory. Mapping no other kind leaves nothing to flush or invalidate.
const mappable = vk.MemoryPropertyHostVisible | vk.MemoryPropertyHostCoherent

// memoryTypes lists the types that can serve place, best first. The first that
// matches will not do: it may be uncached, or lie in a small heap.
func memoryTypes(p *vk.PhysicalDeviceMemoryProperties, needs vk.MemoryRequirements, place backend.Place) []uint32 {
	const plain = vk.MemoryPropertyDeviceLocal | mappable | vk.MemoryPropertyHostCached
	var required, wanted, unwanted uint32
	switch place {
	case backend.Local:
		required, unwanted = vk.MemoryPropertyDeviceLocal, vk.MemoryPropertyHostVisible
	case backend.Window:
		required, wanted = vk.MemoryPropertyDeviceLocal, mappable
	case backend.Host:
		required, wanted, unwanted = mappable, vk.MemoryPropertyHostCached, vk.MemoryPropertyDeviceLocal
	}
	heap := func(t vk.MemoryType) uint64 { return p.MemoryHeaps[t.HeapIndex].Size }
	var indexes []uint32
	for i, t := range p.MemoryTypes[:p.MemoryTypeCount] {
		if needs.MemoryTypeBits>>i&1 != 0 && t.PropertyFlags&required == required && t.PropertyFlags&^plain == 0 && heap(t) >= needs.Size {
			indexes = append(indexes, uint32(i))
		}
	}
	slices.SortStableFunc(indexes, func(i, j uint32) int {
		a, b := p.MemoryTypes[i], p.MemoryTypes[j]
		return cmp.Or(
			cmp.Compare(b.PropertyFlags&wanted, a.PropertyFlags&wanted),
			cmp.Compare(heap(b), heap(a)),
			cmp.Compare(a.PropertyFlags&unwanted, b.PropertyFlags&unwanted),
		)
	})
	return indexes
}
