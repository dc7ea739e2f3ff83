package distribute_test

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

//go:embed testdata/jobs.txtar
var jobSpecs []byte

var (
	onlyRanks = flag.Int("ranks", 0, "run TestUnderMPI with Open MPI on this many ranks only")
	matrices  = flag.String("mtx", "../../../../../shared/data/mtx", "the folder with 494_bus.mtx and west0479.mtx")
)

// These tell the ranks what their parent has prepared.
const (
	shadersVariable  = "KILN_TEST_SHADERS"
	matricesVariable = "KILN_TEST_MTX"
)

// programs compiles the specs of jobs.txtar.
func programs(t *testing.T) map[string]program {
	all := map[string]program{}
	for _, file := range txtar.Parse(jobSpecs).Files {
		p := build(t, head+string(file.Data), options())
		p.useShaders(shaderCache{filepath.Join(os.Getenv(shadersVariable), file.Name), p.plan.Shaders})
		all[file.Name] = p
	}
	return all
}

// A rank is one process of a job.
type rank struct {
	*testing.T
	world    mpi.Comm
	dev      *compute.Device
	programs map[string]program
}

func TestUnderMPI(t *testing.T) {
	if !mpitest.IsRank() {
		t.Setenv(shadersVariable, t.TempDir())
		t.Setenv(matricesVariable, *matrices)
	}
	jobs := mpitest.Usual
	if *onlyRanks > 0 {
		jobs = []mpitest.Job{{Launcher: mpitest.OpenMPI, Ranks: *onlyRanks}}
	}
	mpitest.Run(t, jobs, func(t *testing.T, world mpi.Comm) {
		dev, all := openDevice(t), programs(t)
		t.Logf("rank %d of %d uses %s", world.Rank(), world.Size(), dev.Info().Name)
		for _, test := range []struct {
			name string
			run  func(rank)
		}{
			{"laplacian", func(r rank) { r.withMatrix("cg", laplacian(t, 9)) }},
			{"494_bus", func(r rank) { r.withMatrix("cg", r.readMatrix("494_bus")) }},
			{"west0479", func(r rank) { r.withMatrix("product", r.readMatrix("west0479")) }},
			{"shapes", rank.shapes},
			{"footprint", rank.footprint},
			{"fault", rank.fault},
			{"cancel", rank.cancel},
			{"mistakes", rank.mistakes},
			{"resize", rank.resize},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(rank{t, world, dev, all}) })
		}
	})
}

// matchAlone runs a spec on all ranks, and on rank 0 alone.
func (r rank) matchAlone(name string, in tensor.Inputs, tolerance float64) {
	r.Helper()
	p := r.programs[name].plan
	got := must(execute.RunRanks(r.Context(), r.dev, r.world, p, "run", in))(r.T)
	if r.world.Rank() == 0 {
		if err := differ(got, must(execute.Run(r.Context(), r.dev, p, "run", in))(r.T), tolerance); err != nil {
			r.Errorf("%s at %v: %v", name, in.Dims, err)
		}
	}
}

func laplacian(t *testing.T, side int) sparse.CSR[float64] {
	b := sparse.NewBuilder[float64](side*side, side*side)
	for i := range side * side {
		b.Add(i, i, 4)
		for _, j := range []int{i - side, i - min(i%side, 1)} {
			if j >= 0 && j != i {
				b.Add(i, j, -1)
				b.Add(j, i, -1)
			}
		}
	}
	return must(b.Build())(t)
}

func (r rank) readMatrix(name string) sparse.CSR[float64] {
	file, err := os.Open(filepath.Join(os.Getenv(matricesVariable), name+".mtx"))
	if errors.Is(err, fs.ErrNotExist) {
		r.Skip("../shared is not beside the repository")
	}
	defer must(file, err)(r.T).Close()
	return must(sparse.ReadMatrixMarket[float64](file))(r.T)
}

func (r rank) withMatrix(name string, m sparse.CSR[float64]) {
	in := r.programs[name].inputs(m.Rows, 0)
	a := &tensor.Tensor{Type: plan.F64, Shape: []int{m.Rows, m.Cols}, Ptr: m.Ptr, Col: m.Col, Data: make([]byte, 8*len(m.Values))}
	for i, v := range m.Values {
		a.Set(i, math.Float64bits(v))
	}
	in.Buffers["A"] = a
	r.matchAlone(name, in, 1e-8)
}

func (r rank) shapes() {
	// Uneven blocks; blocks thinner than heat_zero's halo; empty blocks.
	for _, rows := range []int{37, 7, 2} {
		for _, name := range []string{"heat_zero", "heat_wrap", "histogram", "product"} {
			r.matchAlone(name, r.programs[name].inputs(rows, 5), 1e-6)
		}
	}
	const face = 1 << 20
	r.matchAlone("heat_wrap", r.programs["heat_wrap"].inputs(6, face/4), 1e-6)
}

// A meter is a communicator that records the length of each message that it and its duplicates send.
type meter struct {
	mpi.Comm
	sent *[]int
}

func (m meter) Send(to int, data []byte) mpi.Request {
	*m.sent = append(*m.sent, len(data))
	return m.Comm.Send(to, data)
}

func (m meter) Dup() (mpi.Comm, error) {
	dup, err := m.Comm.Dup()
	return meter{dup, m.sent}, err
}

// load makes an instance with this rank's blocks of in.
func (r rank) load(name string, in tensor.Inputs, comm mpi.Comm) *execute.Session {
	s := must(execute.Load(r.dev, r.programs[name].plan, tensor.Inputs{Dims: in.Dims, Params: in.Params}, compute.WithComm(comm)))(r.T)
	r.Cleanup(func() { report(r.T, s.Close()) })
	report(r.T, s.WriteBlocks(in.Buffers))
	return s
}

func (r rank) footprint() {
	const rows, rowBytes, passes = 600, 4096, 5
	var sent []int
	before := r.dev.Stats().Device.Live.Bytes
	s := r.load("heat_wrap", r.programs["heat_wrap"].inputs(rows, rowBytes/4), meter{r.world, &sent})
	report(r.T, s.Run(r.Context(), "run"))

	// The block and its spare for the update in place; two packed rows, two ghosts and a rim of four; bookkeeping.
	block := int64(rows / r.world.Size() * rowBytes)
	if held := r.dev.Stats().Device.Live.Bytes - before; held < block || held > 2*block+8*rowBytes+2048 {
		r.Errorf("the device holds %d bytes for a block of %d", held, block)
	}
	// All else is the agreement on errors, in messages of three words at most.
	var volume, other int
	for _, n := range sent {
		if n > 24 {
			volume += n
		} else {
			other += n
		}
	}
	if want := min(r.world.Size()-1, 1) * passes * 2 * rowBytes; volume != want || other > 1024 {
		r.Errorf("sent %d bytes of rows and %d others, want %d and a few", volume, other, want)
	}
}

// same checks that all ranks have one error, of a kind.
func (r rank) same(err, kind error) {
	r.Helper()
	texts := must(mpi.Gather(r.world, fmt.Append(nil, err)))(r.T)
	if !errors.Is(err, kind) || len(slices.CompactFunc(texts, slices.Equal)) > 1 {
		r.Errorf("rank %d got %v, want %v on all; rank 0 saw %q", r.world.Rank(), err, kind, texts)
	}
}

func (r rank) isLast() bool { return r.world.Rank() == r.world.Size()-1 }

func (r rank) fault() {
	in := r.programs["histogram"].inputs(20, 4)
	in.Buffers["v"].Set(19, 4)
	s := r.load("histogram", in, r.world)
	var fault *compute.FaultError
	if err := s.Run(r.Context(), "run"); !errors.As(err, &fault) || *fault != (compute.FaultError{Fault: plan.BadWrite, Rule: "tally", Buffer: "hist"}) {
		r.Errorf("rank %d got %v", r.world.Rank(), err)
	}
	report(r.T, s.Instance.Start(0, nil))
	if err := s.Instance.Wait(r.Context()); !errors.As(err, &fault) {
		r.Errorf("rank %d got %v from Wait", r.world.Rank(), err)
	}
	in.Buffers["v"].Set(19, 3)
	report(r.T, errors.Join(s.WriteBlocks(in.Buffers), s.Run(r.Context(), "run")))
}

// One rank's context ends in a loop that would run for days.
func (r rank) cancel() {
	s := r.load("heat_wrap", r.programs["heat_wrap"].inputs(20, 4), r.world)
	ctx := r.Context()
	if r.isLast() {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
	}
	r.same(s.Instance.Run(ctx, 0, []uint64{math.MaxInt32}), context.DeadlineExceeded)
	report(r.T, s.Run(r.Context(), "run"))
}

// The last rank alone makes each mistake.
func (r rank) mistakes() {
	in := r.programs["product"].inputs(20, 0)
	s := r.load("product", in, r.world)
	lo, hi := s.Instance.Block()
	ptr, wrong := make([]int32, hi-lo+1), 0
	if r.isLast() {
		ptr[0], wrong = 1, 1
	}
	r.same(compute.WriteSparseBytes(s.Instance, "A", hi-lo, 20, ptr, nil, nil), sparse.ErrInvalid)
	r.same(s.Instance.Run(r.Context(), wrong, nil), compute.ErrInvalid)
	r.same(s.Instance.Resize([]int{-1, 0}), compute.ErrInvalid)
	if r.world.Size() > 1 {
		r.same(s.Instance.Resize([]int{30 + wrong, 0}), compute.ErrInvalid)
	}
	report(r.T, s.Run(r.Context(), "run"))
	if got := must(s.Gather(r.world))(r.T); r.world.Rank() == 0 {
		report(r.T, differ(got, must(execute.Run(r.Context(), r.dev, r.programs["product"].plan, "run", in))(r.T), 0))
	}
}

// The rows that a resize keeps follow the blocks to their new ranks.
func (r rank) resize() {
	in := r.programs["kept"].inputs(11, 2)
	shared, alone := r.load("kept", in, r.world), r.load("kept", in, mpi.Single())
	for _, dims := range [][]int{{30, 2}, {8, 2}, {3, 2}, {3, 5}, {0, 5}, {4, 5}} {
		for _, s := range []*execute.Session{shared, alone} {
			report(r.T, errors.Join(s.Instance.Resize(dims), s.Run(r.Context(), "run")))
		}
		if got := must(shared.Gather(r.world))(r.T); r.world.Rank() == 0 {
			if err := differ(got, must(alone.Outputs())(r.T), 0); err != nil {
				r.Errorf("at %v: %v", dims, err)
			}
		}
	}
}

func TestKilledRankEndsTheJob(t *testing.T) {
	if !mpitest.IsRank() {
		mpitest.MustEnd(t, mpitest.OpenMPI.Self(t, 2), "rank 1 goes")
		return
	}
	p := build(t, head+"buffers: {u: {type: f32, shape: [N], role: state, boundary: wrap}}\nrules: {shift: 'u[i] = u[i-1]'}\n"+
		"programs: {run: [{repeat: 2000000000, steps: [shift]}]}\n", options())
	report(t, mpi.Run(func(world mpi.Comm) error {
		s := rank{t, world, openDevice(t), map[string]program{"shift": p}}.load("shift", p.inputs(10, 0), world)
		if world.Rank() == 1 {
			time.AfterFunc(300*time.Millisecond, func() {
				fmt.Println("rank 1 goes")
				report(t, must(os.FindProcess(os.Getpid()))(t).Kill())
			})
		}
		return s.Run(t.Context(), "run")
	}))
}
