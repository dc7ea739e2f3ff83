package computetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/sample"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A comparison is a plan with the two devices that run it: Vulkan, then the Go loops.
type comparison struct {
	devices [2]*compute.Device
	plan    *plan.Plan
	opts    Options
}

// An unsuitedError is a failure of both devices, for which a trial's dims or inputs are to blame.
type unsuitedError struct{ error }

// program compares the results of one program at the first dims and inputs that suit it, and returns those dims.
func (c comparison) program(ctx context.Context, index int, candidates [][]int) ([]int, error) {
	ranges := sample.Ranges
	if slices.Contains(c.opts.Scatters, c.plan.Programs[index].Name) || !takesIntegers(c.plan) {
		ranges = []sample.Integers{sample.Distinct}
	}
	var first error
	for _, dims := range candidates {
		for _, integers := range ranges {
			err := c.bothSigns(ctx, trial{plan: c.plan, program: index, dims: dims, given: c.opts.Params, integers: integers})
			if err == nil {
				return dims, nil
			}
			_, unsuited := errors.AsType[unsuitedError](err)
			err = fmt.Errorf("run%s: %w", describeDims(c.plan, dims), err)
			if !unsuited {
				return nil, err
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, fmt.Errorf("the program faults on all the dims and seeded inputs that were tried, first when %w\n%s", first, advice)
}

func takesIntegers(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Params, func(p plan.Param) bool { return !p.Type.IsFloat() && !p.HasDefault }) ||
		slices.ContainsFunc(p.Buffers, func(b plan.Buffer) bool { return b.Type.IsInteger() && (b.Role == plan.In || b.Role == plan.State) })
}

// bothSigns compares a trial on positive floats, and then on signed ones unless the program faults on those.
func (c comparison) bothSigns(ctx context.Context, tr trial) error {
	if err := c.once(ctx, tr); err != nil {
		return err
	}
	tr.signed = true
	err := c.once(ctx, tr)
	if _, unsuited := errors.AsType[unsuitedError](err); unsuited {
		return nil
	}
	return err
}

func (c comparison) once(ctx context.Context, tr trial) error {
	vulkan, vulkanErr := tr.run(ctx, c.devices[0])
	loops, loopsErr := tr.run(ctx, c.devices[1])
	if errors.Is(vulkanErr, compute.ErrInvalid) && errors.Is(loopsErr, compute.ErrInvalid) {
		return unsuitedError{loopsErr}
	}
	for i, err := range []error{vulkanErr, loopsErr} {
		if _, isFault := errors.AsType[*compute.FaultError](err); err != nil && !isFault {
			return fmt.Errorf("on %s: %w", c.devices[i].Info().Name, err)
		}
	}
	// A fault that reaches no result need not be reported, so one device may be silent about it.
	if vulkanErr != nil && loopsErr != nil {
		return unsuitedError{loopsErr}
	}
	for i, b := range c.plan.Buffers {
		if err := differ(b.Type, c.opts.tolerance(c.plan, b), vulkan[i], loops[i]); err != nil {
			return errors.Join(fmt.Errorf("buffer %s on %s and on the Go loops: %w", b.Name, c.devices[0].Info().Name, err), vulkanErr, loopsErr)
		}
	}
	return nil
}
