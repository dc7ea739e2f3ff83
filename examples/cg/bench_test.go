package main

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
)

// BenchmarkIteration feeds the cost model in docs/distribution.md. Under mpirun, give -test.benchtime a count, so that all ranks run alike.
func BenchmarkIteration(b *testing.B) {
	const iterations = 20
	err := mpi.Run(func(world mpi.Comm) error {
		dev, err := compute.Open()
		if err != nil {
			return err
		}
		defer dev.Close()
		for _, grid := range []int{16, 1024, 2048} {
			m, err := NewSolver(dev, SolverDims{N: grid * grid}, compute.WithComm(world))
			if err != nil {
				return err
			}
			lo, hi := m.Block()
			m.Params.Tolerance, m.Params.Limit = 0, iterations
			if err := errors.Join(m.A.Write(options{grid: grid}.laplacian(lo, hi)), m.B.Write(slices.Repeat([]float64{1}, hi-lo)), m.Solve(b.Context())); err != nil {
				return err
			}
			b.Run(fmt.Sprint(grid), func(b *testing.B) {
				for b.Loop() {
					err = errors.Join(err, m.Solve(b.Context()))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*iterations), "ns/iteration")
			})
			if err := errors.Join(err, m.Close()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}
