package main

import (
	"errors"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/mpi"
)

// runDistributed runs a spec with a distribute key on the ranks that mpirun has started, or on this process alone.
// Rank 0 writes the whole result.
func (s *session) runDistributed(j *job) error {
	return mpi.Run(func(world mpi.Comm) error {
		outputs, err := s.runRank(j, world)
		if err == nil && world.Rank() == 0 {
			err = s.writeOutputs(j, outputs)
		}
		return err
	})
}

func (s *session) runRank(j *job, world mpi.Comm) (_ tensor.Outputs, err error) {
	if j.device == referenceDevice {
		// The interpreter knows nothing of ranks.
		if world.Rank() > 0 {
			return nil, nil
		}
		return s.runAlone(j)
	}
	dev, err := openVulkan(j.device)
	if err == nil {
		defer func() { err = errors.Join(err, dev.Close()) }()
	}
	if err := mpi.Agree(world, err); err != nil {
		return nil, err
	}
	return execute.RunRanks(s.ctx, dev, world, j.Plan, j.program, j.inputs)
}
