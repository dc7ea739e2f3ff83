// Package execute runs a plan on a device with untyped data, as package interp runs a spec.
package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// Run runs one program on a fresh instance.
func Run(ctx context.Context, dev *compute.Device, p *plan.Plan, program string, in tensor.Inputs, opts ...compute.Option) (_ tensor.Outputs, err error) {
	s, err := Load(dev, p, in, opts...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Run(ctx, program); err != nil {
		return nil, err
	}
	return s.Outputs()
}

// A Session is an instance that keeps its buffers between runs.
type Session struct {
	Instance *compute.Instance
	plan     *plan.Plan
	params   []uint64
}

// Load makes an instance of p and writes the inputs to it.
func Load(dev *compute.Device, p *plan.Plan, in tensor.Inputs, opts ...compute.Option) (*Session, error) {
	instance, err := compute.Load(dev, p, in.Dims, opts...)
	if err != nil {
		return nil, err
	}
	s := &Session{instance, p, in.Params}
	if err := s.Write(in.Buffers); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Write replaces the contents of the in and state buffers that buffers has.
func (s *Session) Write(buffers map[string]*tensor.Tensor) error {
	for _, m := range s.plan.Sparse {
		if t := buffers[m.Name]; t != nil {
			if err := compute.WriteSparseBytes(s.Instance, m.Name, t.Shape[0], t.Shape[1], t.Ptr, t.Col, t.Data); err != nil {
				return err
			}
		}
	}
	for _, b := range s.plan.Buffers {
		if t := buffers[b.Name]; t != nil && !t.IsSparse() && (b.Role == plan.In || b.Role == plan.State) {
			if err := compute.BytesOf(s.Instance, b.Name).Write(t.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Run runs a program with the params given to Load.
func (s *Session) Run(ctx context.Context, program string) error {
	index := slices.IndexFunc(s.plan.Programs, func(p plan.Program) bool { return p.Name == program })
	if index < 0 {
		return fmt.Errorf("the spec has no program %q", program)
	}
	return s.Instance.Run(ctx, index, s.params)
}

// Outputs reads the out and state buffers.
func (s *Session) Outputs() (tensor.Outputs, error) {
	var outputs tensor.Outputs
	for _, b := range s.plan.Buffers {
		if b.Role != plan.Out && b.Role != plan.State {
			continue
		}
		handle := compute.BytesOf(s.Instance, b.Name)
		t := tensor.New(b.Type, handle.Shape()...)
		if err := handle.Read(t.Data); err != nil {
			return nil, err
		}
		outputs = append(outputs, tensor.Named{Name: b.Name, Tensor: t})
	}
	return outputs, nil
}

// Close frees the instance.
func (s *Session) Close() error { return s.Instance.Close() }
