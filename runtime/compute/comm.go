package compute

import (
	"context"

	"github.com/kiln/kiln/runtime/plan"
)

// commState is an instance's part in a group of ranks. The zero value is an instance on its own.
type commState struct{}

// choosePlan returns the plan that the instance runs.
func (c *commState) choosePlan(p *plan.Plan) (*plan.Plan, error) { return p, nil }

// resizeRanks is Load's and Resize's binding of dims, which it may change. The hidden ones have their last values.
func (in *Instance) resizeRanks(dims []int64) error { return in.resizeLocal(dims) }

// writeSparseRanks is Sparse.Write.
func (in *Instance) writeSparseRanks(s *plan.Sparse, m pattern, values []byte) error {
	if err := in.checkSparse(s, m, values); err != nil {
		return err
	}
	copy(in.dims, in.binding.Dims)
	return in.storeSparse(s, in.dims, m.Ptr, m.Col, values)
}

// communicate does a step between ranks.
func (in *Instance) communicate(context.Context, plan.Communicate) error {
	return invalid("%s: the plan communicates, but the instance has no communicator", in.plan.Name)
}

// agree returns the error of a Run or a Wait, which is err on this rank.
func (in *Instance) agree(_ context.Context, err error) error { return err }

// Block returns the range of the distributed dim that this rank holds.
func (in *Instance) Block() (lo, hi int) { return 0, 0 }
