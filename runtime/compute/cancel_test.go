package compute

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// endlessPlans returns plans whose program scale has Go loops that take hours. Each calls started from inside them.
func endlessPlans(started func()) map[string]*plan.Plan {
	with := func(l plan.Loops) *plan.Plan {
		p := testPlan()
		p.Kernels[kScale].Loops = []plan.Loops{l}
		return p
	}
	return map[string]*plan.Plan{
		"one item": with(plan.Loops{Items: plan.Const(1), Polls: true, Run: func(f *plan.Frame, _, _ int) {
			for started(); !f.Stop.Load(); {
			}
		}}),
		// The cost is as far off as that of a loop whose length is data.
		"many items that do not poll": with(plan.Loops{Items: plan.Const(math.MaxInt32), Cost: plan.Const(100), Run: func(_ *plan.Frame, lo, hi int) {
			started()
			time.Sleep(time.Duration(hi-lo) * 100 * time.Microsecond)
		}}),
	}
}

// An ending is a way to end a run, and the error that the run then gives.
type ending struct {
	name string
	end  func(*Device, context.CancelFunc) error
	want error
}

var endings = []ending{
	{"cancel", func(_ *Device, cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
	{"Close", func(dev *Device, _ context.CancelFunc) error { return dev.Close() }, ErrClosed},
}

// interrupt starts run, ends it once underway returns, and says how long that took.
func (e ending) interrupt(t testing.TB, dev *Device, run func(context.Context) error, underway func()) time.Duration {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() { result <- run(ctx) }()
	underway()
	start := time.Now()
	must(t, e.end(dev, cancel))
	refused(t, <-result, e.want)
	return time.Since(start)
}

func (m model) runner(program int, params []uint64) func(context.Context) error {
	return func(ctx context.Context) error { return m.Run(ctx, program, params) }
}

func TestEndInsideAKernel(t *testing.T) {
	for _, e := range endings {
		for name := range endlessPlans(nil) {
			t.Run(e.name+"/"+name, func(t *testing.T) {
				dev, started := open(t, "go"), make(chan struct{})
				m := wrap(load(t, dev, endlessPlans(sync.OnceFunc(func() { close(started) }))[name], []int{2}))
				e.interrupt(t, dev, m.runner(scale, params(0, 0)), func() { <-started })
				if e.want != ErrClosed {
					must(t, m.Run(t.Context(), rotate, params(0, 3)))
					expect(t, m.u, 3, 3)
				}
			})
		}
	}
}

func TestCloseEndsALoop(t *testing.T) {
	for _, name := range []string{"go", validated()} {
		for _, program := range []int{rotate, guardedUntil, spin} {
			dev := open(t, name)
			m, p := newModel(t, dev, 4), params(math.MaxInt32, math.MaxInt32)
			run := m.runner(program, p)
			if program == rotate {
				run = func(context.Context) error { return m.Start(program, p) }
			}
			endings[1].interrupt(t, dev, run, func() { time.Sleep(10 * time.Millisecond) })
		}
	}
}

func (l *lock) awaitWaiters(n int) {
	for have := 0; have < n; time.Sleep(time.Millisecond) {
		l.mu.Lock()
		have = len(l.waiters)
		l.mu.Unlock()
	}
}

func TestEndWhileASharerWaits(t *testing.T) {
	for _, e := range endings {
		dev, started := open(t, "go"), make(chan struct{})
		owner := wrap(load(t, dev, endlessPlans(func() { close(started) })["one item"], []int{2}))
		sharer, idle := newModel(t, dev, 2, Share("x", owner.y)), newModel(t, dev, 2, Share("x", owner.y))
		ownerEnding := ending{end: endings[0].end, want: e.want}
		ownerEnding.interrupt(t, dev, owner.runner(scale, params(0, 0)), func() {
			<-started
			must(t, idle.Wait(t.Context()))
			must(t, idle.Close())
			e.interrupt(t, dev, sharer.runner(scale, params(0, 0)), func() { owner.slots[bufY].mu.awaitWaiters(1) })
		})
		if e.want != ErrClosed {
			must(t, owner.y.Write([]int32{1, 2}))
			must(t, sharer.Run(t.Context(), scale, params(2, 0)))
			expect(t, sharer.y, 2, 4)
		}
	}
}

func TestReadersPassAWriterThatGivesUp(t *testing.T) {
	var l lock
	must(t, l.acquire(t.Context(), false))
	ctx, cancel := context.WithCancel(t.Context())
	writer, reader := make(chan error), make(chan error)
	go func() { writer <- l.acquire(ctx, true) }()
	l.awaitWaiters(1)
	go func() { reader <- l.acquire(t.Context(), false) }()
	l.awaitWaiters(2)
	cancel()
	refused(t, <-writer, context.Canceled)
	must(t, <-reader)
	l.release()
	l.release()
	must(t, l.acquire(ctx, true))
}

func TestSegmentsCountArithmetic(t *testing.T) {
	// With a million for p, a launch is enough for a segment on any device.
	heavy := plan.Apply(plan.OpMul, plan.Leaf(plan.OpParam, 0), plan.Const(1<<20))
	for name, change := range map[string]func(*plan.Kernel){
		"Operations": func(k *plan.Kernel) { k.Operations, k.Loops = heavy, nil },
		"Loops":      func(k *plan.Kernel) { k.Loops[0].Cost = heavy },
	} {
		dev, f := openFake(t, validated())
		p := testPlan()
		change(&p.Kernels[kRotate])
		p.Programs[scale].Steps = slices.Repeat([]plan.Step{run(kRotate, bufU, bufT), plan.Barrier{}}, 6)
		m := wrap(load(t, dev, p, []int{1}))
		for _, c := range []struct{ p, want int32 }{{0, 1}, {1 << 20, 6}} {
			for _, program := range []int{rotate, scale} {
				f.batches = nil
				must(t, m.Start(program, params(c.p, 6)))
				got := slices.DeleteFunc(f.batches, func(b backend.Batch) bool { return b.Commands == nil })
				if len(got) != int(c.want) || got[0].Awaited != (c.want > 1) {
					t.Errorf("%s, program %d, p=%d: got %+v, want %d segments, and long ones apart", name, program, c.p, got, c.want)
				}
			}
		}
	}
}

func TestBudgetOfADiscreteGPU(t *testing.T) {
	b := budgetOf(backend.Discrete)
	// Eight passes of a stencil over 8192 by 8192 are still about as much as their memory traffic.
	if cost := b.cost(512<<20, derive.Work{Operations: 8 * 20 << 26, Share: 1e-6}); cost < 1.0/32 || cost > 1.0/16 {
		t.Errorf("a stencil takes %g of a segment", cost)
	}
	if cost := b.cost(1<<20, derive.Work{Operations: 1e10, Share: 1.0 / 256}); cost < 1 {
		t.Errorf("one workgroup with 10^10 operations takes %g of a segment", cost)
	}
}

// BenchmarkEnd reports the longest that it took to end a run, which should be under 200 ms.
func BenchmarkEnd(b *testing.B) {
	plans := endlessPlans(func() {})
	for _, c := range []struct {
		name, device string
		plan         *plan.Plan
		program      int
	}{
		{"one item", "go", plans["one item"], scale},
		{"many items", "go", plans["many items that do not poll"], scale},
		{"loop", vulkanName, testPlan(), rotate},
	} {
		for _, e := range endings {
			b.Run(c.name+"/"+e.name, func(b *testing.B) {
				var longest time.Duration
				for b.Loop() {
					dev := open(b, c.device)
					m := wrap(load(b, dev, c.plan, []int{1 << 16}))
					must(b, Warm(b.Context(), m))
					longest = max(longest, e.interrupt(b, dev, m.runner(c.program, params(0, math.MaxInt32)), func() { time.Sleep(200 * time.Millisecond) }))
				}
				b.ReportMetric(longest.Seconds()*1e3, "ms-to-end")
			})
		}
	}
}
