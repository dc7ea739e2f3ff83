package compute

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

func faulted(t testing.TB, err error, rule string) {
	t.Helper()
	if fault, ok := errors.AsType[*FaultError](err); !ok || fault.Rule != rule {
		t.Errorf("got %v, want a fault of rule %s", err, rule)
	}
}

// startFault starts a run that faults in rule lookup, and leaves 10 in all of y but its last element.
func (m model) startFault(t testing.TB) {
	t.Helper()
	must(t, m.x.WriteAt([]int32{3}, m.x.Len()-1))
	must(t, m.Start(gather, params(0, 0)))
}

func TestReadReturnsTheFaultOnce(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		for _, n := range []int{2, smallBytes} {
			m, y := newModel(t, dev, n), make([]int32, n)
			for _, read := range []func() error{
				func() error { return m.y.Read(y) },
				func() error { return m.y.ReadAt(y[:1], 0) },
				func() error { return m.y.ReadAt(nil, 0) },
				func() error { return m.u.Read(make([]int32, n)) },
			} {
				m.startFault(t)
				refused(t, m.y.Read(nil), ErrInvalid)
				if faulted(t, read(), "lookup"); y[0] != 10 {
					t.Errorf("the read gave %d with its fault, want 10", y[0])
				}
				must(t, read())
				must(t, m.Wait(t.Context()))
			}
		}
		m := newModel(t, dev, 1)
		m.startFault(t)
		must(t, m.Start(fillAndCopy, params(0, 0)))
		u, err := m.u.Get()
		if faulted(t, err, "lookup"); u != 7 {
			t.Errorf("Get gave %d with its fault, want 7", u)
		}
	})
}

func TestCloseReturnsTheFault(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *Device) {
		first, second := newModel(t, dev, 2), newModel(t, dev, 2)
		first.startFault(t)
		second.startFault(t)
		faulted(t, first.Close(), "lookup")
		faulted(t, dev.Close(), "lookup")
	})
}

func TestCancelDropsOnlyItsOwnFault(t *testing.T) {
	p := testPlan()
	p.Programs[spin].Steps = []plan.Step{plan.Loop{Count: plan.Const(math.MaxInt64), Body: append(p.Programs[gather].Steps, plan.Barrier{})}}
	onDevices(t, func(t *testing.T, dev *Device) {
		m := wrap(load(t, dev, p, []int{1}))
		giveUp := func() {
			must(t, m.x.Set(3))
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			refused(t, m.Run(ctx, spin, params(0, 0)), context.DeadlineExceeded)
		}
		must(t, m.x.Set(-1))
		must(t, m.Start(gather, params(0, 0)))
		giveUp()
		faulted(t, m.Wait(t.Context()), "later")
		giveUp()
		must(t, m.Wait(t.Context()))
	})
}

func TestFaultThatOneRankReadReachesAll(t *testing.T) {
	p := ringPlan()
	p.Distributed.Sites = testPlan().Sites
	p.Distributed.Kernels = []plan.Kernel{kernel("check", "u *status", plan.Const(1), nil, "if (u[0] != 0) status[0] = 0;",
		func(_ int32, _ []int32, b [4][]int32) {
			if b[0][0] != 0 {
				b[1][0] = 0
			}
		})}
	p.Distributed.Programs[0].Steps = []plan.Step{run(0, 0, 5)}
	dev := open(t, "go")
	mpitest.InProcess(2, func(world mpi.Comm) {
		in := load(t, dev, p, []int{2}, WithComm(world))
		defer in.Close()
		u := BufferOf[int32](in, "u")
		if err := errors.Join(u.Set(int32(world.Rank())), in.Start(0, nil)); err != nil {
			t.Error(err)
		}
		if _, err := u.Get(); (err != nil) != (world.Rank() == 1) {
			t.Errorf("rank %d reads with %v", world.Rank(), err)
		}
		faulted(t, in.Wait(t.Context()), "lookup")
		if err := in.Wait(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
