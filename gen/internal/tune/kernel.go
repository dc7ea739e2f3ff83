package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/measure"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// tuneKernel tries candidates until its share of the time ends. Nothing runs past the deadline.
func (s *searcher) tuneKernel(ctx context.Context, k timedKernel, share, deadline time.Time) (Finding, error) {
	sizes := work.SizesOf(s.base.result.Plan, s.base.Inputs())
	candidates := slices.DeleteFunc(k.Candidates(), func(c schedule.Choice) bool {
		return c == k.ran || c.IsPortable() || !k.Suits(c, &sizes.Env)
	})
	finding := Finding{
		Entry:  Entry{Kernel: k.Name, ID: k.ID, Device: plan.ModelOf(s.Device.Info().Name), Dims: s.dims(), Schedule: Default},
		Before: k.time, After: k.time, Candidates: len(candidates),
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, c := range candidates {
		if time.Now().After(share) {
			break
		}
		outcome, err := s.try(limited, k, c, &finding)
		if limited.Err() != nil {
			return finding, ctx.Err()
		}
		if err != nil {
			return finding, fmt.Errorf("kernel %s with the schedule %s: %w", k.Name, c, err)
		}
		finding.Timed++
		fmt.Fprintf(s.Progress, "%s %d/%d: %s: %s\n", k.Name, finding.Timed, len(candidates), c, outcome)
	}
	return finding, nil
}

func (s *searcher) dims() map[string]int {
	dims := map[string]int{}
	for i, size := range s.Inputs.Dims {
		if dim := s.base.spec.Dims[i]; !dim.Hidden {
			dims[dim.Name] = size
		}
	}
	return dims
}

// try checks and times a candidate, and records it in best if it is that. It returns the outcome in words.
func (s *searcher) try(ctx context.Context, k timedKernel, c schedule.Choice, best *Finding) (outcome string, err error) {
	t, err := s.load(s.base.Inputs(), k.ID, c)
	var got tensor.Outputs
	if err == nil {
		defer func() { err = errors.Join(err, t.Close()) }()
		got, err = t.Outputs(ctx, s.program)
	}
	if _, faulted := errors.AsType[*compute.FaultError](err); faulted || errors.Is(err, compute.ErrUnsupported) {
		return "skipped, since " + err.Error(), nil
	} else if err != nil {
		return "", err
	}
	wrong := slices.DeleteFunc(differing(got, s.want), func(name string) bool { return slices.Contains(s.unrepeatable, name) })
	if len(wrong) > 0 {
		return "skipped, since it disagrees with the default in " + strings.Join(wrong, ", "), nil
	}
	took, err := t.timeKernel(ctx, s.program, k.ID)
	if err != nil {
		return "", err
	}
	outcome = fmt.Sprintf("%s, against %s", measure.Brief(took), measure.Brief(k.time))
	wanted := max(leastSpeedup, best.Speedup*1.01)
	if float64(k.time)/float64(took) < wanted {
		return outcome, nil
	}
	before, after, err := s.confirm(ctx, t, k.ID)
	if speedup := float64(before) / float64(after); err == nil && speedup >= wanted {
		best.Schedule, best.Speedup, best.Before, best.After = c.String(), math.Round(100*speedup)/100, before, after
		outcome += ", the best so far"
	}
	return outcome, err
}

// confirm times a kernel with the defaults and with a trial in turn, since clocks and other loads drift.
// It returns the round in which the trial gained least, and no gain if whole runs were slower in most.
func (s *searcher) confirm(ctx context.Context, t *trial, id string) (before, after time.Duration, err error) {
	slower := 0
	for round := range rounds {
		var kernel, run [2]time.Duration
		for i, subject := range []*trial{s.base, t} {
			timing, runErr := subject.Runs(ctx, s.program)
			took, kernelErr := subject.timeKernel(ctx, s.program, id)
			if err := cmp.Or(runErr, kernelErr); err != nil {
				return 0, 0, err
			}
			kernel[i], run[i] = took, timing.Median
		}
		if round == 0 || float64(kernel[0])/float64(kernel[1]) < float64(before)/float64(after) {
			before, after = kernel[0], kernel[1]
		}
		if run[1] > run[0] {
			slower++
		}
	}
	if slower > rounds/2 {
		return before, before, nil
	}
	return before, after, nil
}

func (t *trial) timeKernel(ctx context.Context, program, id string) (time.Duration, error) {
	kernels, err := t.timeKernels(ctx, program)
	if err != nil {
		return 0, err
	}
	at := slices.IndexFunc(kernels, func(k timedKernel) bool { return k.ID == id })
	if at < 0 {
		return 0, errors.New("it was not launched")
	}
	return kernels[at].time, nil
}
