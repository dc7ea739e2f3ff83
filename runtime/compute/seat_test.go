package compute

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/internal/vulkan"
	"github.com/kiln/kiln/runtime/plan"
)

// openUnnamed opens the Vulkan device under test as Open would a GPU that lacks f64.
func openUnnamed(t *testing.T) *Device {
	r, err := parseRequest(validated() + "+minimal+poison")
	must(t, err)
	adapters, err := vulkan.Adapters(r.validate)
	must(t, err)
	adapter := r.choose(adapters)
	r.name = ""
	dev, err := openVulkan(adapter, r, "the best GPU")
	must(t, err)
	return closedAtEnd(t, dev)
}

// pickyPlan is testPlan, but needs f64 once N passes a limit.
func pickyPlan(limit int64) *plan.Plan {
	p := testPlan()
	k := &p.Kernels[kAdd]
	k.Variants = append(k.Variants, k.Variants[0])
	k.Variants[0].Unless, k.Variants[1].Needs = plan.Apply(plan.OpLess, plan.Const(limit), plan.Leaf(plan.OpDim, 0)), plan.Float64
	return p
}

func onLoops(t *testing.T, m Generated, reason string) {
	t.Helper()
	if info := DeviceOf(m); info.Kind != GoLoops || !strings.Contains(info.Reason, reason) {
		t.Fatalf("it runs on %v, want the Go loops because of %q", info, reason)
	}
}

func onDevice(t *testing.T, m Generated, dev *Device) {
	t.Helper()
	if info := DeviceOf(m); info != dev.Info() {
		t.Fatalf("it runs on %v, want %v", info, dev.Info())
	}
}

func TestLoopsRunWhatTheGPUCannot(t *testing.T) {
	dev := openUnnamed(t)
	m := wrap(load(t, dev, pickyPlan(0), []int{2}))
	onLoops(t, m, "shaderFloat64")
	must(t, m.serve(t.Context(), []int32{1, 2, 3}, make([]int32, 3), 5))
	onDevice(t, newModel(t, dev, 2), dev)

	refused(t, m.Resize([]int{13131}), ErrInvalid)
	p := pickyPlan(0)
	p.Kernels[kAdd].Loops = nil
	_, err := Load(dev, p, []int{2})
	refused(t, err, ErrUnsupported, "shaderFloat64")

	p = brokenPlan()
	p.Kernels[kScale].Variants = p.Kernels[kScale].Variants[:1]
	m = wrap(load(t, dev, p, []int{2}))
	must(t, m.u.Write([]int32{4, 5}))
	must(t, m.serve(t.Context(), []int32{1, 2}, make([]int32, 2), 5))
	must(t, m.Resize([]int{2}))
	onLoops(t, m, "SPIR-V")
	expect(t, m.u, 4, 5)
}

func TestResizeMovesToTheLoopsAndBack(t *testing.T) {
	dev := openUnnamed(t)
	m := wrap(load(t, dev, pickyPlan(4), []int{3}))
	for range 2 {
		must(t, m.x.Write([]int32{0, 1, 2}))
		must(t, m.u.Write([]int32{10, 20, 30}))
		must(t, m.Start(twoStages, params(2, 0)))
		m.startFault(t)
		must(t, m.Resize([]int{5}))
		onLoops(t, m, "N=5")
		faulted(t, m.Run(t.Context(), twoStages, params(2, 0)), "lookup")
		expect(t, m.u, 10, 24, 40, 0, 0)

		must(t, m.Resize([]int{3}))
		onDevice(t, m, dev)
		must(t, m.Run(t.Context(), twoStages, params(2, 0)))
		expect(t, m.u, 10, 26, 46)
		expect(t, m.y, 10, 20, 0)
	}
}

func TestLoopsHoldWhatOneBindingCannot(t *testing.T) {
	dev := openUnnamed(t)
	in := load(t, dev, storagePlan(plan.U8), []int{2, 2})
	m := BufferOf[uint8](in, "m")
	must(t, m.Write([]uint8{1, 2, 3, 4}))
	must(t, in.Resize([]int{int(dev.Info().BindingBytes), 2}))
	onLoops(t, in, "binds at most 134217728")
	refused(t, in.Resize([]int{1 << 30, 2}), ErrTooLarge, "2^31")
	must(t, in.Resize([]int{2, 3}))
	onDevice(t, in, dev)
	expect(t, m, 1, 2, 0, 3, 4, 0)
}

func TestFailedMoveChangesNothing(t *testing.T) {
	dev := openUnnamed(t)
	f := &fake{Device: dev.loops.backend}
	dev.loops.backend = f
	m := wrap(load(t, dev, pickyPlan(4), []int{2}))
	must(t, m.u.Write([]int32{4, 5}))
	for f.failure, f.failAt = ErrOutOfMemory, 1; ; f.failAt++ {
		f.calls = 0
		err := m.Resize([]int{500})
		if err == nil {
			break
		}
		refused(t, err, ErrOutOfMemory)
		onDevice(t, m, dev)
		expect(t, m.u, 4, 5)
	}
	if f.failure = nil; f.failAt < 8 {
		t.Errorf("only %d calls failed", f.failAt)
	}
	expect(t, m.u, append([]int32{4, 5}, make([]int32, 498)...)...)
}

func TestShareBetweenTheGPUAndTheLoops(t *testing.T) {
	dev := openUnnamed(t)
	for _, limits := range [][2]int64{{0, 99}, {99, 0}, {4, 99}, {4, 4}} {
		first := wrap(load(t, dev, pickyPlan(limits[0]), []int{3}))
		second := wrap(load(t, dev, pickyPlan(limits[1]), []int{3}, Share("x", first.y)))
		for _, n := range []int{3, 3, 50, 2} {
			must(t, errors.Join(first.Resize([]int{n}), second.Resize([]int{n})))
			must(t, first.x.Write(ramp(n, 1, 1)))
			must(t, first.Start(scale, params(2, 0)))
			must(t, second.Start(scale, params(5, 0)))
			must(t, first.Start(scale, params(3, 0)))
			expect(t, second.y, ramp(n, 10, 10)...)
			expect(t, second.x, ramp(n, 3, 3)...)
			must(t, first.y.WriteAt([]int32{7}, 0))
			expect(t, second.x, append([]int32{7}, ramp(n-1, 6, 3)...)...)
		}
	}
}

func TestSharersOnBothTakeTurns(t *testing.T) {
	const n, users, runs = 100, 4, 10
	dev := openUnnamed(t)
	owner := newModel(t, dev, n)
	must(t, owner.x.Write(ramp(n, 0, 1)))
	var all sync.WaitGroup
	for user := range int64(users) {
		m := load(t, dev, pickyPlan(user%2*n), []int{n}, Share("u", owner.u), Share("x", owner.x))
		all.Go(func() {
			for range runs {
				if err := m.Start(twoStages, params(1, 0)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	expect(t, owner.u, ramp(n, 0, users*runs)...)
}

func TestInfoHasLimits(t *testing.T) {
	for _, name := range []string{"go", vulkanName} {
		if info := open(t, name).Info(); info.MemoryBytes < 64<<20 || info.BindingBytes < 128<<20 {
			t.Errorf("got %#v", info)
		}
	}
}
