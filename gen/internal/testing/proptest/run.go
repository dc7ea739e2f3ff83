package proptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/hazard"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// Compile compiles c with each pass verified, and holds the plan to package hazard and to c.Dispatches. Its shaders compile on first use.
func (c *Case) Compile(options compile.Options) (*compile.Result, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	options.Verify = true
	result, err := compile.Spec(spec, options)
	if err != nil {
		return nil, err
	}
	result.CompileShadersOnUse()
	p := result.Plan
	for _, program := range p.Programs {
		if n := dispatches(program.Steps); program.Name == c.Programs[len(c.Programs)-1] && options.Optimises() && options.GPU == nil && c.Dispatches > 0 && n > c.Dispatches {
			return nil, fmt.Errorf("%d dispatches, want at most %d", n, c.Dispatches)
		}
	}
	return result, hazard.Check(p, c.Env(p))
}

func dispatches(steps []plan.Step) (n int) {
	for _, step := range steps {
		switch step := step.(type) {
		case plan.Dispatch:
			n++
		case plan.Loop:
			n += dispatches(step.Test) + dispatches(step.Body)
		}
	}
	return n
}

// Env returns the dims of c, the hidden ones of p included, on a typical GPU.
func (c *Case) Env(p *plan.Plan) *plan.Env {
	env := &plan.Env{Dims: make([]int64, len(p.Dims)), SubgroupSize: 32, MaxInvocations: 1024, MaxShared: 48 << 10}
	for i, extent := range c.Inputs.Dims {
		env.Dims[i] = int64(extent)
	}
	for _, m := range p.Sparse {
		env.Dims[m.Entries] = int64(c.Inputs.Buffers[m.Name].Len())
	}
	return env
}

// Run runs c twice on one instance, and then once more to learn what it launches, which it returns even if a result is wrong.
func (c *Case) Run(ctx context.Context, dev *compute.Device, p *plan.Plan) (launched []compute.KernelTime, err error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	session, err := execute.Load(dev, p, c.Inputs)
	if err != nil {
		return nil, c.Judge(nil, err)
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	wrong := c.runTwice(ctx, spec, session)
	if c.Error != nil || c.Long {
		return nil, wrong
	}
	if err := session.Write(c.firstState(spec)); err != nil {
		return nil, cmp.Or(wrong, err)
	}
	for _, program := range c.Programs {
		index := slices.IndexFunc(p.Programs, func(other plan.Program) bool { return other.Name == program })
		kernels, err := compute.Profile(ctx, session.Instance, index, c.Inputs.Params)
		if err != nil {
			return nil, cmp.Or(wrong, err)
		}
		launched = append(launched, kernels...)
	}
	return launched, wrong
}

// runTwice judges two runs. The second meets what the first left in out buffers, and must agree with it exactly, unless c is Unordered.
func (c *Case) runTwice(ctx context.Context, spec *ir.Spec, session *execute.Session) error {
	first, err := c.runPrograms(ctx, session)
	if err := c.Judge(first, err); err != nil {
		return err
	}
	again := &Case{Want: first, Error: c.Error}
	if c.Unordered {
		again = c
	}
	if err := session.Write(c.firstState(spec)); err != nil {
		return err
	}
	if err := again.Judge(c.runPrograms(ctx, session)); err != nil {
		return fmt.Errorf("second run: %w", err)
	}
	return nil
}

func (c *Case) runPrograms(ctx context.Context, session *execute.Session) (tensor.Outputs, error) {
	for _, program := range c.Programs {
		if err := session.Run(ctx, program); err != nil {
			return nil, err
		}
	}
	return session.Outputs()
}

// firstState returns the state buffers as they are before any run.
func (c *Case) firstState(spec *ir.Spec) map[string]*tensor.Tensor {
	state := map[string]*tensor.Tensor{}
	for _, b := range spec.Buffers {
		if b.Role == plan.State {
			state[b.Name] = cmp.Or(c.Inputs.Buffers[b.Name], tensor.New(b.Type, interp.Shape(b, interp.BindDims(spec, c.Inputs.Dims))...))
		}
	}
	return state
}
