package compute

import (
	"errors"

	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// WithComm splits an instance of a spec with "distribute" over the ranks of comm. Each rank holds the rows
// that Block names of every buffer whose first axis is that dim, and Read and Write cover only those.
// All ranks must give the same dims and params, and write the same values to the other buffers; a run fails if they have not.
//
// Making the instance, Resize, runs, Wait and the Write of a square csr buffer are then collective:
// every rank calls them in the same order, and all get the same error. Close the instance before mpi.Run ends.
func WithComm(comm mpi.Comm) Option {
	return func(c *config) { c.comm, c.hasComm = comm, true }
}

// A group is an instance's part among several ranks.
type group struct {
	*plan.Partition
	comm  mpi.Comm
	rows  halo.Partition
	halos []*haloPlan // by index in Partition.Halos

	// failure is what has gone wrong on this rank in the current run; see absorb.
	failure error
	passes  int

	replicas []replica // see Instance.replicas
	calls    uint64    // the runs and resizes so far

	// Scratch space.
	transits []transit
	message  message
	ballot   [24]byte
	reducer  mpi.Reducer
}

// choosePlan returns the plan that an instance runs, and its group if it has other ranks.
func (c *config) choosePlan(p *plan.Plan) (*plan.Plan, *group, error) {
	switch {
	case !c.hasComm:
		return p, nil, nil
	case c.comm == nil:
		return nil, nil, invalid("%s: the communicator is nil", p.Name)
	case p.Distributed == nil:
		return nil, nil, invalid("%s: it has a communicator, but its spec has no distribute key", p.Name)
	case c.comm.Size() == 1:
		// One rank holds everything, and the plain plan fuses further.
		return p, nil, nil
	}
	comm, err := c.comm.Dup()
	if err != nil {
		return nil, nil, err
	}
	return p.Distributed, &group{Partition: p.Distributed.Partition, comm: comm}, nil
}

func (g *group) close() error {
	if g == nil {
		return nil
	}
	for _, t := range g.transits {
		t.free()
	}
	g.transits = nil
	return errors.Join(closeHalos(g.halos), g.comm.Close())
}

// Block returns the rows of the distributed dim that this rank holds, from lo up to hi:
// all of them without WithComm. It returns 0, 0 if the spec distributes nothing.
func (in *Instance) Block() (lo, hi int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.group != nil:
		return in.group.block()
	case in.plan.Distributed != nil:
		return 0, int(in.binding.Dims[in.plan.Distributed.Partition.Dim])
	}
	return 0, 0
}

func (g *group) block() (lo, hi int) { return g.rows.Block(g.comm.Rank()) }
