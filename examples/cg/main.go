// Command cg solves A x = b by preconditioned conjugate gradients, alone or under mpirun.
//
//	go run ./examples/cg -matrix 494_bus.mtx
//	go build ./examples/cg && mpirun -n 4 ./cg -grid 1000
//
// A is a symmetric positive definite Matrix Market file, or else the Laplacian of a grid. Every element of b is 1.
package main

//go:generate go tool kiln generate solver.yaml

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"

	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/sparse"
)

type options struct {
	device, matrix string
	grid           int
	tolerance      float64
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.device, "device", "", "part of a device's name, or go (default: the best)")
	flag.StringVar(&o.matrix, "matrix", "", "a Matrix Market `file`")
	flag.IntVar(&o.grid, "grid", 200, "without -matrix, the side of the grid")
	flag.Float64Var(&o.tolerance, "tolerance", 1e-10, "the relative residual at which to stop")
	flag.Parse()
	if err := mpi.Run(func(world mpi.Comm) error { return run(context.Background(), world, o, os.Stdout) }); err != nil {
		log.Fatal("cg: ", err)
	}
}

func run(ctx context.Context, world mpi.Comm, o options, stdout io.Writer) error {
	n, rows, err := o.openMatrix()
	if err != nil {
		return err
	}
	dev, err := compute.OpenNamed(o.device)
	if err != nil {
		return err
	}
	defer dev.Close()
	m, err := NewSolver(dev, SolverDims{N: n}, compute.WithComm(world))
	if err != nil {
		return err
	}
	defer m.Close()

	lo, hi := m.Block()
	if err := errors.Join(m.A.Write(rows(lo, hi)), m.B.Write(slices.Repeat([]float64{1}, hi-lo))); err != nil {
		return err
	}
	m.Params.Tolerance = o.tolerance
	if err := m.Solve(ctx); err != nil {
		return err
	}
	iterations, err := m.Iterations.Get()
	if err != nil {
		return err
	}
	residual, err := m.Residual.Get()
	if err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Fprintf(stdout, "%d unknowns, %d iterations, relative residual %.1e\n", n, iterations, residual)
	}
	if iterations == m.Params.Limit && residual > o.tolerance || math.IsNaN(residual) {
		return errors.New("no convergence; is the matrix symmetric and positive definite?")
	}
	return nil
}

// openMatrix returns the order of A, and a function that gives a block of its rows.
func (o options) openMatrix() (n int, rows func(lo, hi int) sparse.CSR[float64], err error) {
	if o.matrix == "" {
		if o.grid < 1 {
			return 0, nil, fmt.Errorf("-grid is %d, and must be at least 1", o.grid)
		}
		return o.grid * o.grid, o.laplacian, nil
	}
	file, err := os.Open(o.matrix)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	a, err := sparse.ReadMatrixMarket[float64](file)
	if err != nil {
		return 0, nil, fmt.Errorf("%s: %w", o.matrix, err)
	}
	return a.Rows, a.Slice, nil
}

// laplacian returns rows of the five-point Laplacian, so that no rank builds more than its own.
func (o options) laplacian(lo, hi int) sparse.CSR[float64] {
	n := o.grid * o.grid
	a := sparse.CSR[float64]{Rows: hi - lo, Cols: n, Ptr: []int32{0}}
	for i := lo; i < hi; i++ {
		a.Col, a.Values = append(a.Col, int32(i)), append(a.Values, 4)
		for _, j := range []int{i - o.grid, i - 1, i + 1, i + o.grid} {
			if 0 <= j && j < n && (j/o.grid == i/o.grid || j%o.grid == i%o.grid) {
				a.Col, a.Values = append(a.Col, int32(j)), append(a.Values, -1)
			}
		}
		a.Ptr = append(a.Ptr, int32(len(a.Col)))
	}
	return a
}
