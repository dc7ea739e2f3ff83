package proptest

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
	"github.com/kiln/kiln/runtime/compute"
)

// Unjudged returns a random case that wants nothing yet, which is enough to compile it.
func Unjudged(random *specgen.Case) *Case {
	tolerances := map[string]Tolerance{}
	for name, tolerance := range random.Tolerances {
		tolerances[name] = Tolerance(tolerance)
	}
	return &Case{Source: random.Source, Programs: random.Programs, Inputs: random.Inputs, Inexact: random.Inexact, Spectra: random.Spectra,
		Tolerance: Tolerance{Relative: 1e-4, Absolute: 2e-5}, Tolerances: tolerances, Unordered: random.Unordered}
}

// FromRandom returns a random case with the reference's results as what it wants.
func FromRandom(ctx context.Context, random *specgen.Case) (*Case, error) {
	c := Unjudged(random)
	var err error
	c.Want, err = c.Reference(ctx)
	switch fault, faults := errors.AsType[*compute.FaultError](err); {
	case faults && random.Faults:
		c.Error = []string{fault.Error()}
	case err != nil || random.Faults:
		return nil, fmt.Errorf("the reference gives the error %v, want a fault: %v", err, random.Faults)
	}
	return c, nil
}

// Reference runs c on the interpreter.
func (c *Case) Reference(ctx context.Context) (outputs tensor.Outputs, err error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	in := c.Inputs
	in.Buffers = map[string]*tensor.Tensor{}
	maps.Copy(in.Buffers, c.Inputs.Buffers)
	for _, program := range c.Programs {
		if outputs, err = interp.Run(ctx, spec, program, in); err != nil {
			return nil, err
		}
		for _, output := range outputs {
			in.Buffers[output.Name] = output.Tensor
		}
	}
	return outputs, nil
}
