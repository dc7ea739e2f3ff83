package compute

import (
	"errors"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// ringPlan splits u over N. Each of its three passes puts the rows around the block in ghosts, and their sum over all ranks in sums.
func ringPlan() *plan.Plan {
	const n, start, length, rank, ranks, sends = 0, 1, 2, 3, 4, 5
	const u, rows, packed, ghosts, sums, status = 0, 1, 2, 3, 4, 5
	shape := func(dim int) []plan.Expr { return []plan.Expr{plan.Leaf(plan.OpDim, dim)} }
	two, barrier := []plan.Expr{plan.Const(2)}, plan.Barrier{}
	split := &plan.Plan{
		Version: plan.Version1,
		Name:    "ring",
		Dims:    append([]plan.Dim{{Name: "N"}}, slices.Repeat([]plan.Dim{{Hidden: true}}, sends)...),
		Buffers: []plan.Buffer{
			u:      {Name: "u", Type: plan.I32, Role: plan.State, Shape: shape(length)},
			rows:   {Name: "rows", Type: plan.I32, Role: plan.Hidden, Shape: shape(sends)},
			packed: {Type: plan.I32, Shape: shape(sends)},
			ghosts: {Name: "ghosts", Type: plan.I32, Role: plan.Out, Shape: two},
			sums:   {Name: "sums", Type: plan.I32, Role: plan.Out, Shape: two},
			status: {Type: plan.U32, Role: plan.Status, Shape: two},
		},
		Kernels: []plan.Kernel{kernel("pack", "u rows *t", shape(sends)[0], nil, "t[i] = u[rows[i]];",
			func(i int32, _ []int32, b [4][]int32) { b[2][i] = b[0][b[1][i]] })},
		Programs: []plan.Program{{Steps: []plan.Step{plan.Loop{Count: plan.Const(3), Stops: true, Body: []plan.Step{
			run(0, u, rows, packed), barrier,
			plan.Communicate{Comm: plan.Comm{Op: plan.Post, Halos: []int{0}}, Reads: []int{packed}},
			plan.Communicate{Comm: plan.Comm{Op: plan.Complete, Halos: []int{0}}, Writes: []int{ghosts}},
			plan.Communicate{Comm: plan.Comm{Op: plan.AllReduce, Combines: []plan.Combine{plan.CombineAdd}}, Reads: []int{ghosts}, Writes: []int{sums}},
		}}}}},
		Shaders: &shaders,
		Partition: &plan.Partition{Dim: n, Start: start, Length: length, Rank: rank, Ranks: ranks, Split: []string{"u"},
			Halos: []plan.Halo{{Before: 1, After: 1, Edge: plan.Wrap, Sends: sends, Rows: "rows"}}},
	}
	return &plan.Plan{Version: plan.Version1, Name: "ring", Dims: split.Dims[:1], Distributed: split}
}

// Each call to the device of one rank of two fails in turn. Both must see it, and go on if the device can.
func TestOneRankFails(t *testing.T) {
	for _, name := range []string{"go", validated()} {
		for _, failure := range []error{ErrOutOfMemory, ErrDeviceLost} {
			t.Run(name+"/"+failure.Error(), func(t *testing.T) {
				sound := open(t, name)
				failing, f := openFake(t, name)
				for f.failAt = 1; f.failAt == 1 || f.calls >= f.failAt-1; f.failAt++ {
					f.failure, f.calls = failure, 0
					mpitest.InProcess(2, func(world mpi.Comm) { surviveTogether(t, []*Device{sound, failing}[world.Rank()], world, failure) })
				}
				if f.failAt < 15 {
					t.Errorf("only %d calls failed", f.failAt)
				}
			})
		}
	}
}

func surviveTogether(t *testing.T, dev *Device, world mpi.Comm, failure error) {
	var in *Instance
	ghosts, sums := make([]int32, 2), make([]int32, 2)
	// Reads and writes are not collective, so their errors are shared by hand.
	alone := func(err error) error {
		if mpi.Agree(world, err) != nil {
			return failure
		}
		return nil
	}
	for i, step := range []func() error{
		func() (err error) { in, err = Load(dev, ringPlan(), []int{8}, WithComm(world)); return err },
		func() error { return alone(BufferOf[int32](in, "u").Write(ramp(4, int32(1+4*world.Rank()), 1))) },
		func() error { return in.Run(t.Context(), 0, nil) },
		func() error { return in.Resize([]int{4 * smallBytes}) },
		func() error { return in.Resize([]int{6}) },
		func() error { return in.Run(t.Context(), 0, nil) },
		func() error {
			return alone(errors.Join(BufferOf[int32](in, "ghosts").Read(ghosts), BufferOf[int32](in, "sums").Read(sums)))
		},
	} {
		err := step()
		if err != nil && !errors.Is(err, failure) {
			t.Errorf("rank %d, step %d: got %v, want %v", world.Rank(), i, err, failure)
		}
		if err != nil && failure == ErrOutOfMemory {
			if err := step(); err != nil {
				t.Errorf("rank %d, step %d again: %v", world.Rank(), i, err)
			}
		}
		if i == 0 && in != nil {
			defer in.Close()
		}
		if err != nil && failure == ErrDeviceLost {
			return
		}
	}
	if want := [][]int32{{6, 4}, {3, 1}}[world.Rank()]; !slices.Equal(ghosts, want) || !slices.Equal(sums, []int32{9, 5}) {
		t.Errorf("rank %d has the ghosts %v and the sums %v", world.Rank(), ghosts, sums)
	}
}

func TestWarmRunOverRanksAllocatesNothing(t *testing.T) {
	mpitest.Run(t, []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: 2}}, func(t *testing.T, world mpi.Comm) {
		for _, name := range []string{"go", vulkanName} {
			in := load(t, open(t, name), ringPlan(), []int{7}, WithComm(world))
			if lo, hi := in.Block(); lo != 4*world.Rank() || hi != 4+3*world.Rank() {
				t.Errorf("rank %d has the rows from %d up to %d", world.Rank(), lo, hi)
			}
			if n := mpitest.Allocs(func() { must(t, in.Run(t.Context(), 0, nil)) }); n > 0 {
				t.Errorf("%s: a run allocates %v times", name, n)
			}
			must(t, in.Close())
		}
	})
}

func TestWithCommNeedsADistributedSpec(t *testing.T) {
	dev := open(t, "go")
	_, err := Load(dev, testPlan(), []int{1}, WithComm(mpi.Single()))
	refused(t, err, ErrInvalid, "no distribute key")
	_, err = Load(dev, ringPlan(), []int{1}, WithComm(nil))
	refused(t, err, ErrInvalid, "communicator is nil")
}
