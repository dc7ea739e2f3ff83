// Command multigrid finds the potential of two charged discs in a grounded box, and prints the residual after each V-cycle.
//
//	go run ./examples/multigrid
package main

//go:generate go tool kiln generate poisson.yaml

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
)

func main() {
	log.SetFlags(0)
	device := flag.String("device", "", "part of a device's name, or go (default: the best)")
	tolerance := flag.Float64("tolerance", 1e-10, "the relative residual at which to stop")
	flag.Parse()
	if err := run(context.Background(), *device, *tolerance, os.Stdout); err != nil {
		log.Fatal("multigrid: ", err)
	}
}

func run(ctx context.Context, device string, tolerance float64, stdout io.Writer) error {
	dev, err := compute.OpenNamed(device)
	if err != nil {
		return err
	}
	defer dev.Close()
	u, history, err := solve(ctx, dev, sample(charge), tolerance)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdout, "cycle  residual  factor")
	last := 1.0
	for i, residual := range history {
		fmt.Fprintf(stdout, "%5d  %8.1e  %6.3f\n", i+1, residual, residual/last)
		last = residual
	}
	if last > tolerance {
		return fmt.Errorf("the residual is still above %g after %d cycles; rounding keeps it above about 1e-13", tolerance, len(history))
	}
	fmt.Fprintf(stdout, "on %d x %[1]d points the potential runs from %.4f to %.4f\n", PoissonN, slices.Min(u), slices.Max(u))
	return nil
}

func charge(x, y float64) float64 {
	switch {
	case math.Hypot(x-0.3, y-0.4) < 0.1:
		return 100
	case math.Hypot(x-0.7, y-0.6) < 0.05:
		return -300
	}
	return 0
}

// sample returns f at the inner points of the grid.
func sample(f func(x, y float64) float64) []float64 {
	values := make([]float64, PoissonN*PoissonN)
	for i := range values {
		values[i] = f(float64(i%PoissonN+1)/(PoissonN+1), float64(i/PoissonN+1)/(PoissonN+1))
	}
	return values
}

// solve returns the solution, and the relative residual after each cycle.
func solve(ctx context.Context, dev *compute.Device, f []float64, tolerance float64) (u, history []float64, err error) {
	m, err := NewPoisson(dev)
	if err != nil {
		return nil, nil, err
	}
	defer m.Close()
	m.Params.Tolerance = tolerance
	if err := m.F.Write(f); err != nil {
		return nil, nil, err
	}
	if err := m.Solve(ctx); err != nil {
		return nil, nil, err
	}
	u, history = make([]float64, m.U.Len()), make([]float64, m.History.Len())
	cycles, err := m.Cycles.Get()
	return u, history[:cycles], errors.Join(err, m.U.Read(u), m.History.Read(history))
}
