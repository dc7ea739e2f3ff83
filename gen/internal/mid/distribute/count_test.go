package distribute_test

import (
	"errors"
	"testing"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/internal/mpitest"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

const narrowSumSpec = `
buffers:
  x: {type: u16, shape: [N, M], role: out}
  total: {type: i32, role: out}
rules:
  fill: {do: x = 65535, fuse: false}
  add: total = sum(x)
`

// Each rank's share fits an i32 at both sizes.
func TestATotalOfAllRanksMustFit(t *testing.T) {
	const rows, fits = 32, 1024
	dev, p := openDevice(t), build(t, head+narrowSumSpec, options())
	mpitest.InProcess(2, func(world mpi.Comm) {
		got, err := execute.RunRanks(t.Context(), dev, world, p.plan, "run", p.inputs(rows, fits))
		if report(t, err); err == nil && world.Rank() == 0 && got.Get("total").At(0) != rows*fits*65535 {
			t.Errorf("the total is %d", got.Get("total").At(0))
		}
		_, err = execute.RunRanks(t.Context(), dev, world, p.plan, "run", p.inputs(rows, fits+1))
		if fault, ok := errors.AsType[*compute.FaultError](err); !ok || fault.Fault != plan.Overflow {
			t.Errorf("rank %d: got %v, want an overflow", world.Rank(), err)
		}
	})
}
