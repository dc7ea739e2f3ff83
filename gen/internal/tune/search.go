package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/measure"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/compute"
)

const (
	// leastSpeedup is the gain that is worth another shader, and that noise seldom gives twice.
	leastSpeedup = 1.03
	// rounds is how often a winner and the default take turns before the winner counts.
	rounds = 3
	// A measurement takes at most longestMeasurement, and leaves time for about leastMeasurements.
	longestMeasurement = 50 * time.Millisecond
	leastMeasurements  = 200
)

// A Search times the candidates of a spec's kernels on a device.
type Search struct {
	Device *compute.Device
	// Load checks the spec anew, since compiling adds to its expressions.
	Load func() (*ir.Spec, error)
	// Inputs may leave out in buffers, which then get seeded data.
	Inputs tensor.Inputs
	// Progress gets a line for each candidate.
	Progress io.Writer
}

// A Finding is what a search has learnt of one kernel.
type Finding struct {
	Entry
	Before, After time.Duration
	// Timed is the number of candidates that there was time for, of Candidates that suit the sizes.
	Timed, Candidates int
}

// A searcher tunes one program.
type searcher struct {
	*Search
	program string
	meter   *measure.Meter
	// start is when the first run ended, from which the budget counts.
	start time.Time
	// base has the defaults.
	base *trial
	want tensor.Outputs
	// unrepeatable has the buffers in which two runs of the defaults disagree.
	unrepeatable []string
}

// A trial is the spec, compiled with one candidate or with none, on the device.
type trial struct {
	*measure.Subject
	spec   *ir.Spec
	result *compile.Result
}

// Run tunes the kernels of programs, the slowest of each first, until the budget is spent. With an error it returns what it had found by then.
func (s *Search) Run(ctx context.Context, programs []string, budget time.Duration) (findings []Finding, err error) {
	meter := measure.NewMeter(min(budget/leastMeasurements, longestMeasurement), s.Progress)
	for i, program := range programs {
		one := &searcher{Search: s, program: program, meter: meter}
		if findings, err = one.tuneProgram(ctx, budget/time.Duration(len(programs)-i), findings); err != nil {
			return findings, err
		}
		budget -= time.Since(one.start)
	}
	return findings, nil
}

// load returns the spec on the device, with the kernel of an ID forced to a choice.
func (s *searcher) load(inputs tensor.Inputs, id string, choice schedule.Choice) (*trial, error) {
	spec, err := s.Load()
	if err != nil {
		return nil, err
	}
	prefer := func(k compile.Kernel) []compile.Preference {
		if k.ID != id {
			return nil
		}
		return []compile.Preference{{Choice: choice}}
	}
	result, err := compile.Spec(spec, compile.Options{Prefer: prefer})
	if err != nil {
		return nil, err
	}
	result.CompileShadersOnUse()
	// Without the defaults behind it, a candidate that the device cannot run is an error, and not the default's time.
	for i, k := range result.Single.Kernels {
		if kernel := &result.Plan.Kernels[i]; k.ID == id {
			kernel.Variants = kernel.Variants[:1]
		}
	}
	subject, err := measure.Load(s.Device, spec, result.Plan, inputs, s.meter)
	return &trial{subject, spec, result}, err
}

// tuneProgram adds to findings those for the program's kernels that it lacks.
func (s *searcher) tuneProgram(ctx context.Context, budget time.Duration, findings []Finding) (_ []Finding, err error) {
	if s.base, err = s.load(s.Inputs, "", schedule.Choice{}); err != nil {
		return findings, err
	}
	defer func() { err = errors.Join(err, s.base.Close()) }()
	if err := s.base.Fill(ctx, s.program); err != nil {
		return findings, err
	}
	s.start = time.Now()
	deadline := s.start.Add(budget)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	kernels, err := s.runDefaults(limited)
	if limited.Err() != nil && ctx.Err() == nil {
		fmt.Fprintf(s.Progress, "%s: timing the defaults took all the time; give a longer -time, or smaller dims\n", s.program)
		return findings, nil
	} else if err != nil {
		return findings, err
	}
	kernels = slices.DeleteFunc(kernels, func(k timedKernel) bool {
		return slices.ContainsFunc(findings, func(f Finding) bool { return f.ID == k.ID })
	})
	var rest time.Duration
	for _, k := range kernels {
		rest += k.time
	}
	for _, k := range kernels {
		share := time.Duration(float64(time.Until(deadline)) * float64(k.time) / float64(rest))
		finding, err := s.tuneKernel(ctx, k, time.Now().Add(share), deadline)
		if findings, rest = append(findings, finding), rest-k.time; err != nil {
			return findings, err
		}
	}
	return findings, nil
}

// runDefaults finds the results that candidates must give, and the times that they must beat.
func (s *searcher) runDefaults(ctx context.Context) (kernels []timedKernel, err error) {
	if s.want, err = s.base.Outputs(ctx, s.program); err != nil {
		return nil, err
	}
	again, err := s.base.Outputs(ctx, s.program)
	if err != nil {
		return nil, err
	}
	if s.unrepeatable = differing(again, s.want); s.unrepeatable != nil {
		fmt.Fprintf(s.Progress, "%s: not comparing %s, in which two runs of the defaults differ\n", s.program, strings.Join(s.unrepeatable, ", "))
	}
	return s.base.timeKernels(ctx, s.program)
}

// A timedKernel is the time of all launches, in one run, of the kernels that have one ID.
type timedKernel struct {
	compile.Kernel
	ran  schedule.Choice
	time time.Duration
}

// timeKernels returns those that a program launches, the slowest first.
func (t *trial) timeKernels(ctx context.Context, program string) (kernels []timedKernel, err error) {
	times, err := t.Kernels(ctx, program)
	for _, timed := range times {
		if timed.Index == measure.NoKernel {
			continue
		}
		k := t.result.Single.Kernels[timed.Index]
		at := slices.IndexFunc(kernels, func(other timedKernel) bool { return other.ID == k.ID })
		if at < 0 {
			at, kernels = len(kernels), append(kernels, timedKernel{Kernel: k, ran: k.Variants[timed.Variant].Choice})
		}
		kernels[at].time += max(timed.Median, time.Nanosecond)
	}
	slices.SortStableFunc(kernels, func(a, b timedKernel) int { return cmp.Compare(b.time, a.time) })
	return kernels, err
}
