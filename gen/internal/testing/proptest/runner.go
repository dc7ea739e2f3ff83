package proptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/compute"
)

// A Mode is a way to compile and run a case.
type Mode string

const (
	Optimised Mode = "optimised"
	// Minimal is optimised too, on a device with the least limits and no optional features.
	Minimal     Mode = "minimal"
	Unoptimised Mode = "unoptimised"
	// Forced gives each kernel one of its candidate schedules at random, and mostly splits work for a toy GPU.
	Forced Mode = "forced"
	// PassesOff leaves out a few optional passes at random.
	PassesOff Mode = "passes-off"
)

// Modes lists them all.
var Modes = []Mode{Optimised, Minimal, Unoptimised, Forced, PassesOff}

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
	// Ran counts the schedules that have run and passed.
	Ran Coverage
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
	for _, mode = range modes {
		if err == nil {
			_, err = r.CheckWith(ctx, c, r.device(mode, spec), c.options(mode))
		}
		if err != nil {
			return &Failure{mode, err}
		}
	}
	return nil
}

// CheckWith compiles c and runs it on a device, or on the usual one for nil. It returns the variants that have run.
func (r *Runner) CheckWith(ctx context.Context, c *Case, dev *compute.Device, options compile.Options) (ran []schedule.Variant, err error) {
	result, err := c.Compile(options)
	if err != nil {
		return nil, err
	}
	launched, err := c.Run(ctx, cmp.Or(dev, r.full), result.Plan)
	for _, k := range launched {
		if k.Kernel >= 0 {
			ran = append(ran, result.Single.Kernels[k.Kernel].Variants[k.Variant])
		}
	}
	if err != nil {
		return nil, withSchedules(err, ran)
	}
	r.Ran.add(ran)
	return ran, nil
}

// withSchedules adds to a wrong result the schedules that gave it.
func withSchedules(err error, ran []schedule.Variant) error {
	if len(ran) == 0 {
		return err
	}
	choices := make([]schedule.Choice, len(ran))
	for i, v := range ran {
		choices[i] = v.Choice
	}
	return fmt.Errorf("%w\nthe schedules were %q", err, choices)
}

// CheckSparingSerial runs the variants of c that a device with the least limits takes, but for the serial ones.
func (r *Runner) CheckSparingSerial(ctx context.Context, c *Case) error {
	result, err := c.Compile(compile.Options{})
	if err != nil {
		return err
	}
	spared := false
	for i, kernel := range result.Plan.Kernels {
		if last := len(kernel.Variants) - 1; result.Single.Kernels[i].Variants[last].Name == schedule.SerialName {
			spared = true
		} else {
			result.Plan.Kernels[i].Variants = kernel.Variants[last:]
		}
	}
	if !spared {
		return errors.New("no kernel has a serial variant")
	}
	_, err = c.Run(ctx, r.full, result.Plan)
	return err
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
