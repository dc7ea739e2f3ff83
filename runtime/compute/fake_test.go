package compute

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// A fake wraps a device. It counts what passes, and fails on request.
type fake struct {
	backend.Device
	// failure is returned by the call numbered failAt, and by all later ones if the device is lost.
	failure       error
	calls, failAt int

	queues, recordings int // live ones
	failedBuilds       int
	batches            []backend.Batch
	recorded           [][]backend.Op
}

func openFake(t testing.TB, name string) (*Device, *fake) {
	dev := open(t, name)
	f := &fake{Device: dev.backend}
	dev.backend = f
	t.Cleanup(func() {
		must(t, dev.Close())
		if f.queues != 0 || f.recordings != 0 {
			t.Errorf("%d queues and %d recordings are left after Close", f.queues, f.recordings)
		}
	})
	return dev, f
}

func (f *fake) fail() error {
	if f.calls++; f.failure != nil && (f.calls == f.failAt || f.calls > f.failAt && f.failure == ErrDeviceLost) {
		return fmt.Errorf("fake: %w", f.failure)
	}
	return nil
}

func (f *fake) Alloc(size int64, place backend.Place) (backend.Memory, error) {
	if err := f.fail(); err != nil {
		return nil, err
	}
	return f.Device.Alloc(size, place)
}

func (f *fake) NewQueue(shaders plan.Files) (backend.Queue, error) {
	if err := f.fail(); err != nil {
		return nil, err
	}
	q, err := f.Device.NewQueue(shaders)
	f.queues++
	return &fakeQueue{Queue: q, fake: f}, err
}

type fakeQueue struct {
	backend.Queue
	fake       *fake
	last, done backend.Ticket
}

type fakeCommands struct {
	backend.Commands
	queue   *fakeQueue
	lastUse backend.Ticket
}

func (c *fakeCommands) Free() {
	if c.lastUse > c.queue.done {
		panic("commands were freed while a run may use them")
	}
	c.queue.fake.recordings--
	c.Commands.Free()
}

func (q *fakeQueue) Build(ctx context.Context, op backend.Op) error {
	err := q.Queue.Build(ctx, op)
	if err != nil {
		q.fake.failedBuilds++
	}
	return err
}

func (q *fakeQueue) Record(ctx context.Context, ops []backend.Op) (backend.Commands, error) {
	if err := q.fake.fail(); err != nil {
		return nil, err
	}
	c, err := q.Queue.Record(ctx, ops)
	q.fake.recordings++
	q.fake.recorded = append(q.fake.recorded, ops)
	return &fakeCommands{Commands: c, queue: q}, err
}

func (q *fakeQueue) Submit(ctx context.Context, b backend.Batch) (t backend.Ticket, err error) {
	if err := q.fake.fail(); err != nil {
		return 0, errors.Join(err, q.finishIfLost())
	}
	q.fake.batches = append(q.fake.batches, b)
	if c, ok := b.Commands.(*fakeCommands); ok {
		b.Commands, c.lastUse = c.Commands, q.last+1
	}
	q.last, err = q.Queue.Submit(ctx, b)
	return q.last, err
}

// finishIfLost stands in for the end of all work that comes with losing a device.
func (q *fakeQueue) finishIfLost() error {
	if q.fake.failure != ErrDeviceLost {
		return nil
	}
	q.done = q.last
	return q.Queue.Wait(context.Background(), q.last)
}

func (q *fakeQueue) Wait(ctx context.Context, t backend.Ticket) error {
	if q.fake.failure == ErrDeviceLost {
		if err := q.fake.fail(); err != nil {
			return errors.Join(err, q.finishIfLost())
		}
	}
	err := q.Queue.Wait(ctx, t)
	if err == nil {
		q.done = max(q.done, t)
	}
	return err
}

func (q *fakeQueue) Close() {
	q.fake.queues--
	q.Queue.Close()
}

// session uses every path to the device, in steps that may be repeated. It leaves 1, 2, 3 and on in y, and 4, 5, 6 in u.
func session(ctx context.Context, dev *Device, m *model) []func() error {
	const large = smallBytes
	return []func() error{
		func() error {
			in, err := Load(dev, testPlan(), []int{3})
			if err == nil {
				*m = wrap(in)
			}
			return err
		},
		func() error { return m.u.Write([]int32{4, 5, 6}) },
		func() error { return m.Run(ctx, gather, params(0, 0)) },
		func() error { return m.y.Read(make([]int32, 3)) },
		func() error { return m.Resize([]int{large}) },
		func() error { return m.x.Write(ramp(large, 1, 1)) },
		func() error { return m.Start(scale, params(1, 0)) },
		func() error { return m.Wait(ctx) },
		func() error { return m.y.Read(make([]int32, large)) },
		func() error { return m.Resize([]int{4}) },
	}
}

// Each call to the device fails in turn, until a session gets through before the failure.
func TestFailingDevice(t *testing.T) {
	for _, name := range []string{"go", validated()} {
		for _, failure := range []error{ErrOutOfMemory, ErrDeviceLost} {
			t.Run(name+"/"+failure.Error(), func(t *testing.T) {
				dev, f := openFake(t, name)
				failures := 0
				for f.failAt = 1; f.failAt == 1 || f.calls >= f.failAt-1; f.failAt++ {
					f.failure, f.calls = failure, 0
					failures += survive(t, dev, f)
					if live := dev.Stats().Device.Live; live.Count != 0 || f.queues != 0 || f.recordings != 0 {
						t.Fatalf("failing call %d leaks: %+v, %d queues, %d recordings", f.failAt, live, f.queues, f.recordings)
					}
				}
				if failures < 15 {
					t.Errorf("only %d calls failed", failures)
				}
			})
		}
	}
}

// survive runs a session, repeats each step that runs out of memory, and returns the number of failures.
func survive(t *testing.T, dev *Device, f *fake) (failures int) {
	var m model
	defer func() {
		if m.Instance != nil {
			if err := m.Close(); err != nil {
				refused(t, err, ErrDeviceLost)
			}
		}
	}()
	for _, step := range session(t.Context(), dev, &m) {
		if err := step(); err != nil {
			failures++
			if refused(t, err, f.failure); f.failure == ErrDeviceLost {
				return failures
			}
			must(t, step())
		}
	}
	f.failure = nil
	expect(t, m.y, 1, 2, 3, 4)
	expect(t, m.u, 4, 5, 6, 0)
	return failures
}

func TestFailedResizeChangesNothing(t *testing.T) {
	dev, f := openFake(t, validated())
	m := newModel(t, dev, 2)
	must(t, m.u.Write([]int32{4, 5}))
	expect(t, m.u, 4, 5)
	before := dev.Stats().Device.Live
	for f.failure, f.failAt = ErrOutOfMemory, 1; f.failAt <= 5; f.failAt++ { // four allocations and the copy
		f.calls = 0
		refused(t, m.Resize([]int{100_000}), ErrOutOfMemory)
		if live := dev.Stats().Device.Live; live != before {
			t.Errorf("live memory went from %+v to %+v", before, live)
		}
		expect(t, m.u, 4, 5)
	}
	f.failure = nil
}

func opKinds(ops []backend.Op) (list []backend.OpKind) {
	for _, op := range ops {
		list = append(list, op.Kind)
	}
	return list
}

func TestWriteRunReadIsOneSubmission(t *testing.T) {
	for _, name := range []string{validated(), validated() + "+staged"} {
		dev, f := openFake(t, name)
		m := newModel(t, dev, 256)
		for i := range int32(5) {
			f.batches = nil
			must(t, m.x.Write(ramp(256, i, 0)))
			must(t, m.Run(t.Context(), scale, params(i, 0)))
			expect(t, m.y, ramp(256, i*i, 0)...)
		}
		want := [][]backend.OpKind{{backend.Dispatch}, {backend.Dispatch, backend.Barrier, backend.Copy}}
		if len(f.batches) != 1 || len(f.recorded) != 2 || !slices.Equal(opKinds(f.recorded[0]), want[0]) || !slices.Equal(opKinds(f.recorded[1]), want[1]) {
			t.Errorf("%s: the last round took %d submissions, and %d recordings were made", name, len(f.batches), len(f.recorded))
		}

		// Runs in flight with unchanged params are their kernels and nothing else.
		f.batches = nil
		for range 3 {
			must(t, m.Start(scale, params(4, 0)))
		}
		if len(f.batches) != 3 || len(f.recorded) != 2 || slices.ContainsFunc(f.batches, func(b backend.Batch) bool { return len(b.Transfers) > 0 || b.Awaited }) {
			t.Errorf("%s: three starts took %+v", name, f.batches)
		}
	}
}

func TestBindingsAreExactAndAligned(t *testing.T) {
	dev, f := openFake(t, "go")
	p := testPlan()
	p.Buffers = append(p.Buffers, plan.Buffer{Name: "above", Type: plan.I32, Shape: p.Buffers[bufT].Shape, Above: []int{bufT}})
	p.Programs[scale].Steps = []plan.Step{run(kAdd, bufT, len(p.Buffers)-1)}
	must(t, load(t, dev, p, []int{65}).Run(t.Context(), scale, params(0, 0)))
	if b := f.recorded[0][0].Bindings; b[0].Offset != 256 || b[0].Size != 272 || b[1].Offset != 768 || b[1].Size != 272 {
		t.Errorf("got the bindings %+v", b)
	}
}

func TestEvictionWaitsForRuns(t *testing.T) {
	dev, f := openFake(t, "go")
	m := newModel(t, dev, 1)
	for limit := range int32(cacheEntries + 10) { // Each limit is another push constant.
		must(t, m.Start(guardedUntil, params(limit, 1)))
	}
	if evicted := dev.Stats().Commands.Evictions; f.recordings != cacheEntries || evicted == 0 {
		t.Errorf("%d recordings are live after %d evictions", f.recordings, evicted)
	}
}

func TestCloseEndsGoroutines(t *testing.T) {
	before := runtime.NumGoroutine()
	dev := open(t, "go")
	must(t, newModel(t, dev, 1<<20).Run(t.Context(), scale, params(1, 0)))
	must(t, dev.Close())
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left of %d", runtime.NumGoroutine(), before)
		}
	}
}
