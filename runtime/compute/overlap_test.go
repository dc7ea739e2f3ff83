package compute

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

// resized returns an array of a new shape that agrees with data wherever both have an element.
func resized[T Element](data []T, from, to []int) []T {
	n := 1
	for _, extent := range to {
		n *= extent
	}
	out := make([]T, n)
	for i := range out {
		at, stride, inside := 0, 1, true
		for axis, rest := len(to)-1, i; axis >= 0; axis-- {
			at, inside = at+rest%to[axis]*stride, inside && rest%to[axis] < from[axis]
			rest, stride = rest/to[axis], stride*from[axis]
		}
		if inside {
			out[i] = data[at]
		}
	}
	return out
}

// cubePlan has three dims, the state buffer m and the out buffer copy of that shape, and a program that copies one to the other.
func cubePlan(t plan.Type) *plan.Plan {
	p := storagePlan(t)
	p.Dims = append(p.Dims, plan.Dim{Name: "Depth"})
	p.Buffers[0].Shape = append(p.Buffers[0].Shape, plan.Leaf(plan.OpDim, 2))
	p.Buffers = append(p.Buffers, plan.Buffer{Name: "copy", Type: t, Role: plan.Out, Shape: p.Buffers[0].Shape})
	p.Programs = []plan.Program{{Steps: []plan.Step{plan.Copy{From: 0, To: 1}}}}
	return p
}

func TestResizeKeepsTheOverlap(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		resizeAtRandom[uint8](t, dev, plan.U8)
		resizeAtRandom[int16](t, dev, plan.I16)
		resizeAtRandom[int64](t, dev, plan.I64)
	})
}

// resizeAtRandom often resizes several times before it looks, since elements move only then.
func resizeAtRandom[T uint8 | int16 | int64](t *testing.T, dev *Device, typ plan.Type) {
	random, shape := rand.New(rand.NewPCG(1, 2)), []int{2, 3, 4}
	in := load(t, dev, cubePlan(typ), shape)
	m, out := BufferOf[T](in, "m"), BufferOf[T](in, "copy")
	want, wantOut := make([]T, m.Len()), make([]T, m.Len())
	for range 400 {
		switch random.IntN(7) {
		case 0, 1:
			part := want[random.IntN(2)*random.IntN(len(want)+1):]
			for i := range part {
				part[i] = T(1 + random.IntN(100))
			}
			must(t, m.WriteAt(part, len(want)-len(part)))
		case 2:
			must(t, in.Run(t.Context(), 0, nil))
			wantOut = slices.Clone(want)
		case 3:
			expect(t, m, want...)
			expect(t, out, wantOut...)
		default:
			next := slices.Clone(shape)
			for range 1 + random.IntN(3) {
				next[random.IntN(3)] = (random.IntN(40) + 6) / 7
			}
			must(t, in.Resize(next))
			want, wantOut, shape = resized(want, shape, next), resized(wantOut, shape, next), next
		}
	}
}

func TestResizeOfALargeSharedBuffer(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		from, to := []int{700, 501}, []int{650, 777}
		owner := load(t, dev, storagePlan(plan.I32), from)
		must(t, BufferOf[int32](owner, "m").Write(ramp(700*501, 1, 1)))
		sharer := load(t, dev, storagePlan(plan.I32), from, Share("m", BufferOf[int32](owner, "m")))
		must(t, owner.Resize(to))
		must(t, sharer.Resize(to))
		expect(t, BufferOf[int32](sharer, "m"), resized(ramp(700*501, 1, 1), from, to)...)
	})
}

// A service whose requests differ in their last extent must not pay for contents that it overwrites.
func TestOverwrittenOverlapIsNotMoved(t *testing.T) {
	dev, f := openFake(t, validated())
	in := load(t, dev, cubePlan(plan.I32), []int{2, 2, 9})
	m, out := BufferOf[int32](in, "m"), BufferOf[int32](in, "copy")
	for _, depth := range []int{9, 3, 7, 5} {
		f.batches = nil
		must(t, in.Resize([]int{2, 2, depth}))
		must(t, m.Write(ramp(4*depth, 1, 1)))
		must(t, in.Run(t.Context(), 0, nil))
		expect(t, out, ramp(4*depth, 1, 1)...)
	}
	if len(f.batches) != 1 {
		t.Errorf("a request took %d submissions", len(f.batches))
	}
}
