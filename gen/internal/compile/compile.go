// Package compile runs the table of passes on each program of a spec, and assembles their results into a plan.
package compile

import (
	"cmp"
	"io"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/goloops"
	"github.com/kiln/kiln/gen/internal/back/spirv"
	"github.com/kiln/kiln/gen/internal/front/diag"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/distribute"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A Result is a compiled spec. Plan.Shaders is left to the caller, which turns Shaders into SPIR-V.
type Result struct {
	Plan    *plan.Plan
	Shaders []Shader
	Loops   []goloops.Func
	// Single is how Plan came about, and Distributed how Plan.Distributed did, if there is one.
	Single, Distributed *Unit
}

// A Shader is the source of the SPIR-V that a variant names.
type Shader struct{ Name, GLSL string }

// CompileShadersOnUse gives the plan shaders that glslang compiles when a device first asks for them.
func (r *Result) CompileShadersOnUse() {
	sources := map[string]string{}
	for _, shader := range r.Shaders {
		sources[shader.Name] = shader.GLSL
	}
	shaders := spirv.Lazy(sources)
	for p := r.Plan; p != nil; p = p.Distributed {
		p.Shaders = shaders
	}
}

// A Unit is one plan, and the steps that Vulkan devices run for each of its programs.
type Unit struct {
	Spec *flow.Spec
	Plan *plan.Plan
	// Kernels has one for each of the plan's.
	Kernels []Kernel
	// usual and alternative have each program's. The second has no layout where the plan has no plan.Alternative.
	usual, alternative []Arrangement
}

// An Arrangement is a program's steps, and the place of each of its temps in the plan's buffers.
type Arrangement struct {
	*layout.Program
	Buffers []int
}

// Program returns the arrangement that Vulkan devices take for the i'th program at the dims of env.
func (u *Unit) Program(i int, env *plan.Env) Arrangement {
	if other := u.Plan.Programs[i].Alternative; other != nil && other.If.Eval(env) != 0 {
		return u.alternative[i]
	}
	return u.usual[i]
}

// Unfused returns the i'th program as it would be without fusion, with its slots assigned but not ordered or placed.
func (u *Unit) Unfused(i int) (*layout.Program, error) {
	a := &assembler{output: &output{}, Spec: u.Spec}
	s, err := a.newArranger(u.Spec.Source.Programs[i]).arrange(flow.Strategy{NoFuse: true}, &target.Vulkan().Machine)
	if err != nil {
		return nil, err
	}
	return s.laid, nil
}

// Spec compiles a checked spec. Errors in the spec are a diag.List.
func Spec(spec *ir.Spec, options Options) (*Result, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	options.GPU = cmp.Or(options.GPU, target.Vulkan())
	out := &output{Result: &Result{}, options: options, shaders: map[string]string{}, shaderNames: map[string]bool{}}
	var err error
	if out.Single, err = out.compile(spec, ""); err != nil {
		return nil, err
	}
	out.Plan = out.Single.Plan
	if spec.Distribute == nil {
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
	shaders     map[string]string
	shaderNames map[string]bool
}

// compile makes one plan. The names of its shaders start with prefix.
func (out *output) compile(spec *ir.Spec, prefix string) (*Unit, error) {
	a := newAssembler(out, flow.NewSpec(spec), prefix)
	var errs diag.List
	for _, source := range spec.Programs {
		err := a.addProgram(source)
		if list, ok := err.(diag.List); ok {
			errs = append(errs, list...)
		} else if err != nil {
			return nil, err
		}
	}
	a.plan.Sites = a.Sites
	a.requireLimits()
	return a.unit, errs.Err()
}

// addProgram arranges a program for Vulkan and for the Go loops. Where the two come out alike, they share their steps.
func (a *assembler) addProgram(source *ir.Program) error {
	arranger := a.newArranger(source)
	vulkan, err := arranger.choose(&a.options.GPU.Machine)
	if err != nil {
		return err
	}
	// The dumps may say why a promise is broken.
	if err := cmp.Or(vulkan.writeDumps(), vulkan.checkPromise()); err != nil {
		return err
	}
	var loops *state
	if a.options.Loops {
		if loops, err = arranger.choose(target.CPU()); err != nil {
			return err
		}
		if !slices.EqualFunc(loops.laid.Dispatches(), vulkan.laid.Dispatches(), a.alike) {
			vulkan.only, loops.only = plan.VulkanBackend, plan.GoBackend
		}
	}
	fewRows, err := arranger.forFewRows(vulkan)
	if err != nil {
		return err
	}
	program, alternative := plan.Program{Name: source.Name}, Arrangement{}
	if program.Steps, err = vulkan.finish(); err != nil {
		return err
	}
	if vulkan.only != plan.AnyBackend {
		if program.GoSteps, err = loops.finish(); err != nil {
			return err
		}
	}
	if fewRows != nil {
		program.Alternative = &plan.Alternative{If: a.host(nil, fewRows.taken)}
		if program.Alternative.Steps, err = fewRows.finish(); err != nil {
			return err
		}
		alternative = Arrangement{fewRows.laid, fewRows.temps}
	}
	a.plan.Programs = append(a.plan.Programs, program)
	a.unit.usual, a.unit.alternative = append(a.unit.usual, Arrangement{vulkan.laid, vulkan.temps}), append(a.unit.alternative, alternative)
	return nil
}

// finish runs the final passes, and adds the kernels and temps to the plan.
func (s *state) finish() ([]plan.Step, error) {
	if err := s.checkSizes(s.laid); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.run(finalPasses), s.writeDumps()); err != nil {
		return nil, err
	}
	needed := s.Bool(true)
	if s.machine.FewRows {
		needed = s.taken
	}
	s.temps = s.addTemps(s.laid.Temps, s.only, needed)
	return s.steps(s.laid.Steps, nil), nil
}

func (s *state) writeDumps() error {
	for _, dump := range s.dumps {
		if _, err := io.WriteString(s.options.DumpTo, dump); err != nil {
			return err
		}
	}
	s.dumps = nil
	return nil
}
