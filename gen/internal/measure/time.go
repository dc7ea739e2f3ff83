package measure

import (
	"context"
	"time"

	"github.com/kiln/kiln/runtime/compute"
)

// Runs times whole runs of a program by the host's clock.
func (s *Subject) Runs(ctx context.Context, program string) (Timing, error) {
	var times []time.Duration
	err := s.meter.repeat(program+": run", func() error {
		index, err := s.reset(ctx, program)
		if err != nil {
			return err
		}
		start := time.Now()
		err = s.session.Instance.Run(ctx, index, s.given.Params)
		times = append(times, time.Since(start))
		return err
	})
	if err != nil {
		return Timing{}, err
	}
	return timingOf(times), nil
}

// NoKernel is the Index of all a run's fills, and of all its copies.
const NoKernel = -1

// A Kernel is all the launches of one kernel in a run, each timed alone by the device's clock.
type Kernel struct {
	// Index is the kernel's place in the plan's Kernels, or NoKernel.
	Index int
	// Variant is the place among the kernel's variants of the one that ran.
	Variant int
	// Name is the kernel's, or "(fill)" or "(copy)".
	Name     string
	Launches int
	// BoundBytes counts each bound buffer once a launch, which is the traffic of a fill or a copy.
	BoundBytes int64
	Timing
}

// Kernels times the kernels of a program. They come in order of first launch; one that is never launched is left out.
func (s *Subject) Kernels(ctx context.Context, program string) ([]Kernel, error) {
	var last []compute.KernelTime
	times := map[int][]time.Duration{}
	err := s.meter.repeat(program+": profile", func() error {
		index, err := s.reset(ctx, program)
		if err != nil {
			return err
		}
		last, err = compute.Profile(ctx, s.session.Instance, index, s.given.Params)
		for i, k := range last {
			times[i] = append(times[i], k.Time)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	kernels := make([]Kernel, len(last))
	for i, k := range last {
		kernels[i] = Kernel{k.Kernel, k.Variant, k.Name, k.Launches, k.Bytes, timingOf(times[i])}
	}
	return kernels, nil
}
