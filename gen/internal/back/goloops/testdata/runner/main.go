// Command runner runs generated loops for the tests of package goloops. Jobs come on standard input, and results go to standard output.
package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

type job struct {
	Plan     int
	Programs []string
	Inputs   tensor.Inputs
}

type result struct {
	Outputs tensor.Outputs
	Err     string
	// Allocs is the number of allocations in a warm run.
	Allocs uint64
}

func main() {
	dev, err := compute.OpenNamed("go+poison")
	if err != nil {
		log.Fatal(err)
	}
	var jobs []job
	if err := gob.NewDecoder(os.Stdin).Decode(&jobs); err != nil {
		log.Fatal(err)
	}
	results := make([]result, len(jobs))
	for i, j := range jobs {
		fmt.Fprintln(os.Stderr, "job", i)
		if err := run(dev, j, &results[i]); err != nil {
			results[i].Err = err.Error()
		}
	}
	if err := errors.Join(gob.NewEncoder(os.Stdout).Encode(results), dev.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(dev *compute.Device, j job, r *result) error {
	p := plans[j.Plan]()
	spread(p)
	s, err := execute.Load(dev, p, j.Inputs)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx := context.Background()
	for _, program := range j.Programs {
		if err == nil {
			err = s.Run(ctx, program)
		}
	}
	outputs, readErr := s.Outputs()
	if r.Outputs = outputs; err == nil {
		r.Allocs, err = warmAllocs(ctx, s, j)
	}
	return errors.Join(err, readErr)
}

// warmAllocs repeats the first program from the job's state, since a loop that stops elsewhere needs new commands, and returns
// the fewest allocations of a run. The runs are alike, so kiln's own would be in all; Go's, as for parking a goroutine, come and go.
func warmAllocs(ctx context.Context, s *execute.Session, j job) (uint64, error) {
	var before, after runtime.MemStats
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	fewest := uint64(math.MaxUint64)
	for try := 0; try < 8 && fewest > 0; try++ {
		if err := s.Write(j.Inputs.Buffers); err != nil {
			return 0, err
		}
		runtime.ReadMemStats(&before)
		if err := s.Run(ctx, j.Programs[0]); err != nil {
			return 0, err
		}
		runtime.ReadMemStats(&after)
		fewest = min(fewest, after.Mallocs-before.Mallocs)
	}
	return fewest, nil
}

// spread makes every item look worth a goroutine, so that the race detector sees small cases in parallel.
func spread(p *plan.Plan) {
	for _, kernel := range p.Kernels {
		for i := range kernel.Loops {
			kernel.Loops[i].Cost = plan.Const(1 << 30)
		}
	}
}
