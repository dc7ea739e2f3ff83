// Package measure times the programs of a compiled spec on a device. Every run starts from the same inputs.
//
//	subject, err := measure.Load(dev, spec, plan, given, meter)
//	err = subject.Fill(ctx, program)                                   // seeded data for what was not given
//	runs, err := subject.Runs(ctx, program)
//	other, err := measure.Load(dev, spec, plan2, subject.Inputs(), meter) // another plan, on the same data
package measure

import (
	"context"
	"maps"

	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A Subject is one plan of a spec, loaded on a device with its inputs.
type Subject struct {
	spec    *ir.Spec
	plan    *plan.Plan
	meter   *Meter
	session *execute.Session
	given   tensor.Inputs
	// seeded has the data that Fill has made, and state the contents with which each state buffer starts a run.
	seeded, state map[string]*tensor.Tensor
	// stale has the state buffers that a run may have changed.
	stale []string
}

// Load makes an instance of p, a plan of spec, and writes the inputs to it. Buffers that they leave out are zero.
func Load(dev *compute.Device, spec *ir.Spec, p *plan.Plan, in tensor.Inputs, meter *Meter) (*Subject, error) {
	s := &Subject{spec: spec, plan: p, meter: meter, given: in, state: map[string]*tensor.Tensor{}}
	dims := interp.BindDims(spec, in.Dims)
	var err error
	if s.session, err = execute.Load(dev, p, in); err != nil {
		return nil, err
	}
	for _, buffer := range spec.Buffers {
		if buffer.Role != plan.State {
			continue
		}
		if s.state[buffer.Name] = in.Buffers[buffer.Name]; s.state[buffer.Name] == nil {
			s.state[buffer.Name] = tensor.New(buffer.Type, interp.Shape(buffer, dims)...)
		}
	}
	return s, nil
}

// Inputs returns those given to Load, with the data that Fill has made.
func (s *Subject) Inputs() tensor.Inputs {
	in := s.given
	in.Buffers = map[string]*tensor.Tensor{}
	maps.Copy(in.Buffers, s.given.Buffers)
	maps.Copy(in.Buffers, s.seeded)
	return in
}

// Outputs runs a program once, and returns the out and state buffers.
func (s *Subject) Outputs(ctx context.Context, program string) (tensor.Outputs, error) {
	if err := s.run(ctx, program); err != nil {
		return nil, err
	}
	return s.session.Outputs()
}

// Close frees the instance.
func (s *Subject) Close() error { return s.session.Close() }

// run runs a program without timing it.
func (s *Subject) run(ctx context.Context, program string) error {
	index, err := s.reset(ctx, program)
	if err != nil {
		return err
	}
	return s.session.Instance.Run(ctx, index, s.given.Params)
}
