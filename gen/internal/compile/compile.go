// Package compile runs the optimiser's passes in order, and assembles their results into a plan.
package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/distribute"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// Options switch optimisations off, and the Go back end on.
type Options struct{ NoFuse, NoAlias, Loops bool }

// A Result is a compiled spec. Plan.Shaders is left to the caller, which turns Shaders into SPIR-V.
type Result struct {
	Plan    *plan.Plan
	Shaders []Shader
	Loops   []goloops.Func
	// Single is how Plan came about, and Distributed how Plan.Distributed did, if there is one.
	Single, Distributed *Unit
}

// A Unit is one plan, and the steps that Vulkan devices run for each of its programs.
type Unit struct {
	Spec     *flow.Spec
	Plan     *plan.Plan
	Programs []*layout.Program
}

// Unfused returns the i'th program as it would be without fusion, with its slots assigned but not ordered or placed.
func (u *Unit) Unfused(i int) (*layout.Program, error) {
	return (&assembler{output: &output{}, Spec: u.Spec}).arrange(u.Spec.Source.Programs[i], flow.Strategy{NoFuse: true})
}

// A Shader is the source of the SPIR-V that a variant names.
type Shader struct{ Name, GLSL string }

// Spec compiles a checked spec. Errors in the spec are a diag.List.
func Spec(spec *ir.Spec, options Options) (*Result, error) {
	out := &output{Result: &Result{}, options: options, shaders: map[string]string{}}
	var err error
	if out.Single, err = out.compile(spec, ""); err != nil {
		return nil, err
	}
	if out.Plan = out.Single.Plan; spec.Distribute == nil {
		return out.Result, nil
	}
	split, err := distribute.Split(spec)
	if err != nil {
		return nil, err
	}
	if out.Distributed, err = out.compile(split.Spec, "mpi_"); err != nil {
		return nil, err
	}
	out.Plan.Distributed = out.Distributed.Plan
	out.Plan.Distributed.Partition = split.Partition
	return out.Result, nil
}

// An output collects the code of a plan and of its distributed twin.
type output struct {
	*Result
	options Options
	// shaders has the name of each distinct code. Kernels that differ only in their names share the first one's.
	shaders map[string]string
}

// compile makes one plan. The names of its shaders start with prefix.
func (out *output) compile(spec *ir.Spec, prefix string) (*Unit, error) {
	a := newAssembler(out, flow.NewSpec(spec))
	unit := &Unit{Spec: a.Spec, Plan: a.plan}
	var errs diag.List
	for _, source := range spec.Programs {
		program, err := a.program(source, prefix+source.Name, unit)
		if list, ok := err.(diag.List); ok {
			errs = append(errs, list...)
		} else if err != nil {
			return nil, err
		}
		a.plan.Programs = append(a.plan.Programs, program)
	}
	a.plan.Sites = a.Sites
	a.requireLimits()
	return unit, errs.Err()
}

// manyKernels is the number past which glslang, at a seventh of a second for each shader, keeps a user waiting.
const manyKernels = 32

// program is the list of passes.
func (a *assembler) program(source *ir.Program, name string, unit *Unit) (plan.Program, error) {
	program, err := a.choose(source)
	if err != nil {
		return plan.Program{}, err
	}
	if err := a.checkSizes(program); err != nil {
		return plan.Program{}, err
	}
	if err := a.kernels(program.Dispatches(), name); err != nil {
		return plan.Program{}, err
	}
	program.Order()
	if !a.options.NoAlias {
		program.Serialize(layout.NominalBytes(a.Spec))
	}
	if err := program.Place(layout.NominalBytes(a.Spec), !a.options.NoAlias); err != nil {
		return plan.Program{}, err
	}
	unit.Programs = append(unit.Programs, program)
	a.addTemps(program.Temps)
	return plan.Program{Name: source.Name, Steps: a.steps(program.Steps, nil)}, nil
}

// arrange turns a program into kernels over slots.
func (a *assembler) arrange(source *ir.Program, options flow.Strategy) (*layout.Program, error) {
	items := a.Program(source, options)
	kernels := map[*flow.Block][]*fuse.Kernel{}
	for _, block := range flow.Blocks(items) {
		var err error
		if kernels[block], err = fuse.Block(a.Spec, block, options); err != nil {
			return nil, err
		}
	}
	fuse.TileLoops(a.Spec, items, kernels)
	return layout.Assign(a.Spec, items, kernels, !a.options.NoAlias), nil
}

// choose arranges a program for speed. If that breaks its promise, or all its kernels are small, it tries for fewer dispatches.
func (a *assembler) choose(source *ir.Program) (*layout.Program, error) {
	program, err := a.arrange(source, flow.Strategy{NoFuse: a.options.NoFuse})
	if err != nil || a.options.NoFuse {
		return program, err
	}
	broken := func() bool { return source.Promised && len(program.Dispatches()) > source.Dispatches }
	small := !slices.ContainsFunc(program.Dispatches(), func(d *layout.Dispatch) bool { return !d.Small(a.Spec) })
	others := []flow.Strategy{{FewestDispatches: true}, {FewestDispatches: true, Recompute: true}}
	if slices.ContainsFunc(source.Steps, func(step ir.Step) bool { _, loops := step.(*ir.Loop); return loops }) {
		others = append(others, flow.Strategy{FewestDispatches: true, Unroll: true})
	}
	for _, options := range others {
		if !broken() && (!small || len(program.Dispatches()) <= 1) {
			break
		}
		if other, err := a.arrange(source, options); err == nil && len(other.Dispatches()) < len(program.Dispatches()) {
			program = other
		}
	}
	if !broken() {
		return program, nil
	}
	message := fmt.Sprintf("program %s needs %d dispatches, but promises %d", source.Name, len(program.Dispatches()), source.Dispatches)
	if reasons := program.Reasons(); len(reasons) > 1 {
		message += ": " + strings.Join(reasons[1:min(len(reasons), 6)], "; ")
	}
	return nil, diag.List{{Pos: source.PromisePos, Msg: message}}
}
