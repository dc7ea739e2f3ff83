package proptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gpu"
	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/data/execute"
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/interp"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/testing/hazard"
	"github.com/kiln/kiln/runtime/compute"
	"github.com/kiln/kiln/runtime/plan"
)

// A Mode is a way to compile and run a case.
type Mode string

// The modes. Minimal is optimised too, on a device with the least limits and no optional features.
const (
	Optimised   Mode = "optimised"
	Minimal     Mode = "minimal"
	Unoptimised Mode = "unoptimised"
)

// Modes lists them all.
var Modes = []Mode{Optimised, Minimal, Unoptimised}

// A Failure is a case going wrong in one mode.
type Failure struct {
	Mode Mode
	Err  error
}

func (f *Failure) Error() string { return fmt.Sprintf("[%s] %v", f.Mode, f.Err) }

// A Runner runs cases on one Vulkan device, from any number of goroutines.
type Runner struct {
	// wide is minimal with the 64-bit types, for the specs that cannot do without.
	full, minimal, wide *compute.Device
}

// NewRunner opens the device that KILN_DEVICE names, or lavapipe.
func NewRunner() (*Runner, error) {
	r, name := &Runner{}, cmp.Or(os.Getenv("KILN_DEVICE"), "llvmpipe")+"+poison"
	var errs [3]error
	r.full, errs[0] = compute.OpenNamed(name)
	r.minimal, errs[1] = compute.OpenNamed(name + "+minimal+groups=64")
	r.wide, errs[2] = compute.OpenNamed(name + "+minimal+groups=64+wide")
	return r, cmp.Or(errs[:]...)
}

// Close reports any message from the validation layer.
func (r *Runner) Close() error { return errors.Join(r.full.Close(), r.minimal.Close(), r.wide.Close()) }

// Check runs c in the given modes, and returns the first failure or nil.
func (r *Runner) Check(ctx context.Context, c *Case, modes ...Mode) (failure *Failure) {
	var mode Mode
	defer func() {
		if cause := recover(); cause != nil {
			failure = &Failure{mode, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())}
		}
	}()
	spec, err := c.Spec()
	results := map[compile.Options]*compile.Result{}
	for _, mode = range modes {
		options := compile.Options{NoFuse: mode == Unoptimised, NoAlias: mode == Unoptimised}
		if err == nil && results[options] == nil {
			results[options], err = c.Compile(options)
		}
		if err == nil {
			err = c.Run(ctx, r.device(mode, spec), results[options].Plan)
		}
		if err != nil {
			return &Failure{mode, err}
		}
	}
	return nil
}

// CheckSparingSerial runs the variants of c that a device with the least limits takes, but for the serial ones.
func (r *Runner) CheckSparingSerial(ctx context.Context, c *Case) error {
	result, err := c.Compile(compile.Options{})
	if err != nil {
		return err
	}
	spared := false
	for i, kernel := range result.Plan.Kernels {
		if last := kernel.Variants[len(kernel.Variants)-1:]; strings.HasSuffix(last[0].Shader, "_"+gpu.Serial+".spv") {
			spared = true
		} else {
			result.Plan.Kernels[i].Variants = last
		}
	}
	if !spared {
		return errors.New("no kernel has a serial variant")
	}
	return c.Run(ctx, r.full, result.Plan)
}

func (r *Runner) device(mode Mode, spec *ir.Spec) *compute.Device {
	switch {
	case mode != Minimal:
		return r.full
	case usesWideTypes(spec):
		return r.wide
	}
	return r.minimal
}

func usesWideTypes(spec *ir.Spec) (wide bool) {
	var visit func(steps []ir.Step)
	look := func(e *ir.Expr) bool {
		wide = wide || e.Type.Size() == 8
		return !wide
	}
	visit = func(steps []ir.Step) {
		for _, step := range steps {
			switch step := step.(type) {
			case *ir.Rule:
				for _, s := range step.Stmts {
					ir.Walk(look, append([]*ir.Expr{s.Value, s.Cond}, s.Subs...)...)
				}
			case *ir.Loop:
				ir.Walk(look, step.While, step.Until)
				visit(step.Steps)
			}
		}
	}
	for _, program := range spec.Programs {
		visit(program.Steps)
	}
	return wide
}

// Compile compiles c, and holds the plan to package hazard and to c.Dispatches. Its shaders compile on first use.
func (c *Case) Compile(options compile.Options) (*compile.Result, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	result, err := compile.Spec(spec, options)
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, shader := range result.Shaders {
		sources[shader.Name] = shader.GLSL
	}
	p := result.Plan
	p.Shaders = spirv.Lazy(sources)
	for _, program := range p.Programs {
		if n := dispatches(program.Steps); program.Name == c.Programs[len(c.Programs)-1] && !options.NoFuse && c.Dispatches > 0 && n > c.Dispatches {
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
	env := &plan.Env{Dims: make([]int64, len(p.Dims)), SubgroupSize: 32, MaxInvocations: 1024}
	for i, extent := range c.Inputs.Dims {
		env.Dims[i] = int64(extent)
	}
	for _, m := range p.Sparse {
		env.Dims[m.Entries] = int64(c.Inputs.Buffers[m.Name].Len())
	}
	return env
}

// Run runs c twice on one instance. The second run meets what the first left in out buffers, and must
// agree with it exactly, unless c is Unordered.
func (c *Case) Run(ctx context.Context, dev *compute.Device, p *plan.Plan) (err error) {
	spec, err := c.Spec()
	if err != nil {
		return err
	}
	session, err := execute.Load(dev, p, c.Inputs)
	if err != nil {
		return c.Judge(nil, err)
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	first, err := c.runPrograms(ctx, session)
	if err := c.Judge(first, err); err != nil {
		return err
	}
	if err := session.Write(c.firstState(spec)); err != nil {
		return err
	}
	again := &Case{Want: first, Error: c.Error}
	if c.Unordered {
		again = c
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
