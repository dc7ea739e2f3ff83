package vulkan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/vk"
)

// A transcript lists barriers and work, and ignores the rest.
type transcript struct{ lines []string }

func (t *transcript) note(line string) { t.lines = append(t.lines, line) }

func (t *transcript) CmdPipelineBarrier(_ vk.CommandBuffer, src, srcAccess, dst, dstAccess uint32) {
	const c, x = vk.PipelineStageComputeShader, vk.PipelineStageTransfer
	names := map[uint32]string{c: "compute", x: "transfer", c | x: "both", vk.PipelineStageHost: "host"}
	t.note(fmt.Sprintf("%s:%x>%s:%x", names[src], srcAccess, names[dst], dstAccess))
}
func (t *transcript) CmdDispatch(vk.CommandBuffer, uint32, uint32) { t.note("dispatch") }
func (t *transcript) CmdFillBuffer(vk.CommandBuffer, vk.Buffer, uint64, uint64, uint32) {
	t.note("fill")
}
func (t *transcript) CmdCopyBuffer(vk.CommandBuffer, vk.Buffer, vk.Buffer, vk.BufferCopy) {
	t.note("copy")
}
func (*transcript) BeginCommandBuffer(vk.CommandBuffer, uint32) error                          { return nil }
func (*transcript) EndCommandBuffer(vk.CommandBuffer) error                                    { return nil }
func (*transcript) CmdBindPipeline(vk.CommandBuffer, vk.Pipeline)                              {}
func (*transcript) CmdBindDescriptorSet(vk.CommandBuffer, vk.PipelineLayout, vk.DescriptorSet) {}
func (*transcript) CmdPushConstants(vk.CommandBuffer, vk.PipelineLayout, []int32)              {}

// Lavapipe runs correctly without any barrier, and the validation layer sees neither earlier submissions nor the host.
func TestBarriers(t *testing.T) {
	in := func(place backend.Place) backend.Region {
		return backend.Region{Memory: &memory{block: new(block), class: slabClass{place: place}}, Size: 4}
	}
	barrier, launch := backend.Op{}, backend.Op{Kind: backend.Dispatch, Launch: &backend.Launch{Groups: 1}}
	fill := backend.Op{Kind: backend.Fill, To: in(backend.Local)}
	download := backend.Op{Kind: backend.Copy, From: in(backend.Local), To: in(backend.Host)}
	for _, c := range []struct {
		ops  []backend.Op
		want string
	}{
		{[]backend.Op{barrier, launch, launch, barrier, barrier, launch, barrier},
			"both:1040>compute:60 dispatch dispatch compute:40>compute:60 dispatch"},
		{[]backend.Op{fill, launch, barrier, launch, barrier, download},
			"both:1040>both:1860 fill dispatch both:1040>compute:60 dispatch compute:40>transfer:1800 copy transfer:1000>host:2000"},
	} {
		r := recording{
			queue:      &queue{device: &device{maxGroups: [2]uint32{1, 1}}},
			dispatches: slices.Repeat([]dispatch{{pipeline: new(pipeline)}}, 3),
		}
		var got transcript
		if err := r.encode(&got, c.ops, 0); err != nil {
			t.Fatal(err)
		}
		if text := strings.Join(got.lines, " "); text != c.want {
			t.Errorf("got  %s\nwant %s", text, c.want)
		}
	}
}

func TestGrid(t *testing.T) {
	for _, n := range []uint32{1, 65535, 65536, 131071, 1 << 24, math.MaxInt32} {
		x, y := grid(n, [2]uint32{65535, 65535})
		if total := uint64(x) * uint64(y); x > 65535 || y > 65535 || total < uint64(n) || total >= uint64(n)+uint64(y) {
			t.Errorf("grid(%d) = %d by %d", n, x, y)
		}
	}
}

func TestMemoryTypes(t *testing.T) {
	const local, visible, cached = vk.MemoryPropertyDeviceLocal, vk.MemoryPropertyHostVisible, vk.MemoryPropertyHostCached
	const protected = 0x20
	p := &vk.PhysicalDeviceMemoryProperties{
		MemoryTypeCount: 7,
		MemoryTypes: [32]vk.MemoryType{
			{PropertyFlags: local | mappable, HeapIndex: 2},
			{PropertyFlags: local | protected},
			{PropertyFlags: visible | cached, HeapIndex: 1}, // not coherent
			{PropertyFlags: mappable, HeapIndex: 1},
			{PropertyFlags: local},
			{PropertyFlags: mappable | cached, HeapIndex: 1},
			{HeapIndex: 1},
		},
		MemoryHeaps: [16]vk.MemoryHeap{{Size: 8 << 30}, {Size: 32 << 30}, {Size: 256 << 20}},
	}
	for _, c := range []struct {
		place   backend.Place
		size    uint64
		allowed uint32
		want    []uint32
	}{
		{backend.Local, 1024, 0xFF, []uint32{4, 0}},
		{backend.Local, 1 << 30, 0xFF, []uint32{4}},
		{backend.Local, 16 << 30, 0xFF, nil},
		{backend.Window, 1024, 0xFF, []uint32{0, 4}},
		{backend.Window, 1024, 0xFE, []uint32{4}},
		{backend.Host, 1024, 0xFF, []uint32{5, 3, 0}},
	} {
		if got := memoryTypes(p, vk.MemoryRequirements{Size: c.size, MemoryTypeBits: c.allowed}, c.place); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestSmallAllocationsShareBlocks(t *testing.T) {
	adapters, err := Adapters(false)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := adapters[0].Open(Options{})
	if err != nil {
		t.Fatal(err)
	}
	d := opened.(*device)
	defer d.Close()
	var all []backend.Memory
	blocks := map[*block]bool{}
	for i := range 5000 { // more allocations than Vulkan guarantees
		m, err := d.Alloc(int64(1+i%600), backend.Host)
		if err != nil {
			t.Fatal(err)
		}
		binary.LittleEndian.PutUint16(m.Bytes()[m.Size()-2:], uint16(i))
		all, blocks[m.(*memory).block] = append(all, m), true
	}
	for i, m := range all {
		if at := locate(backend.Region{Memory: m}); at.Offset%256 != 0 || binary.LittleEndian.Uint16(m.Bytes()[m.Size()-2:]) != uint16(i) {
			t.Fatalf("allocation %d at offset %d is misaligned or overlaps another", i, at.Offset)
		}
		m.Free()
	}
	if len(blocks) > 100 || len(d.slabs) != 0 {
		t.Errorf("%d blocks were used, and %d classes of them are left", len(blocks), len(d.slabs))
	}
	if _, err := d.Alloc(1<<50, backend.Local); !errors.Is(err, backend.ErrOutOfMemory) {
		t.Errorf("got %v for a petabyte", err)
	}
}

func TestFailureKinds(t *testing.T) {
	for result, kind := range map[vk.Result]error{
		vk.ErrorOutOfHostMemory:   backend.ErrOutOfMemory,
		vk.ErrorOutOfDeviceMemory: backend.ErrOutOfMemory,
		vk.ErrorTooManyObjects:    backend.ErrOutOfMemory,
		vk.ErrorDeviceLost:        backend.ErrDeviceLost,
	} {
		if err := failure("testing", result); !errors.Is(err, kind) || !strings.Contains(err.Error(), "VK_ERROR_") {
			t.Errorf("%d gives %v, want %v", result, err, kind)
		}
	}
}

func TestCutSPIRVIsRefused(t *testing.T) {
	whole, _ := binary.Append(nil, binary.LittleEndian, []uint32{0x07230203, 0x10300, 0, 9, 0, 2<<16 | 17, 1, 1<<16 | 56})
	for n := range len(whole) + 1 {
		if _, err := words(whole[:n]); (err == nil) != (n == len(whole)) {
			t.Errorf("%d of %d bytes: got %v", n, len(whole), err)
		}
	}
}
