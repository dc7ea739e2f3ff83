package compile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// manyKernels is the number past which glslang, at a seventh of a second for each shader, keeps a user waiting.
const manyKernels = 32

// A Kernel is what tests and the tuner know of a kernel of the plan.
type Kernel struct {
	Name string
	// ID follows from what the kernel computes, on which shapes and types, and not from names.
	ID string
	// Variants has the schedule of each variant in the plan.
	Variants []schedule.Variant

	planner *schedule.Planner
	// taken is the dims at which its program launches it.
	taken *ir.Expr
}

// Candidates returns the schedules that can run the kernel, the likeliest first.
func (k Kernel) Candidates() []schedule.Choice { return k.planner.Candidates() }

// Suits reports whether one of the candidates is right at the dims of env, on a device with its limits.
func (k Kernel) Suits(c schedule.Choice, env *plan.Env) bool {
	invalid := layout.HostExpr(k.planner.Spec, nil, k.planner.Variant(c).Invalid)
	return invalid.Eval(env) == 0
}

// HasPoints reports whether the kernel has work at the dims of env. It may have, if that depends on a param or on a dim that env lacks.
func (k Kernel) HasPoints(env *plan.Env) bool {
	positive := func(e *ir.Expr) bool {
		value := layout.HostExpr(k.planner.Spec, nil, e)
		return lacksDim(env, value) || value.Eval(env) > 0
	}
	points := k.planner.LeadPoints()
	return positive(k.taken) && (!points.OfDims() || positive(points))
}

func lacksDim(env *plan.Env, e plan.Expr) bool {
	return e.Op == plan.OpDim && e.Value >= int64(len(env.Dims)) || slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return lacksDim(env, arg) })
}

// A Preference is one of a kernel's candidates, and where it goes before the defaults.
type Preference struct {
	Choice schedule.Choice
	// Model, if set, is as in plan.Variant.
	Model string
	// Near has dims by name. The preference holds while each is within a factor of NearFactor.
	Near map[string]int
	// Except has sizes, like Near, at which it does not hold.
	Except []map[string]int
}

// NearFactor is how far from the sizes at which it was timed a schedule is trusted.
const NearFactor = 4

// A scheduled is a dispatch with its schedules for the back ends that will run it.
type scheduled struct {
	Kernel
	dispatch  *layout.Dispatch
	signature *signature
	// preferences has those behind the first variants.
	preferences []Preference
	phases      []schedule.Phase
}

func (s *state) schedule() {
	dispatches := s.laid.Dispatches()
	terse := len(dispatches) > manyKernels
	for _, d := range dispatches {
		k := scheduled{dispatch: d, signature: s.signature(d, terse)}
		k.Kernel = Kernel{Name: d.Name(), ID: k.signature.id(), planner: schedule.NewPlanner(s.Spec, s.options.GPU, d, terse), taken: s.taken}
		if s.only != plan.GoBackend {
			s.scheduleVariants(&k)
		}
		if s.only != plan.VulkanBackend && s.options.Loops {
			k.phases = schedule.Phases(s.Spec, d.Kernel)
		}
		s.kernels = append(s.kernels, k)
	}
}

func (s *state) scheduleVariants(k *scheduled) {
	if s.options.Prefer != nil {
		k.preferences = s.options.Prefer(k.Kernel)
	}
	for _, preference := range k.preferences {
		v := k.planner.Variant(preference.Choice)
		v.Unless = s.Or(v.Invalid, s.farFrom(preference.Near))
		for _, sizes := range preference.Except {
			v.Unless = s.Or(v.Unless, s.Not(s.farFrom(sizes)))
		}
		k.Variants = append(k.Variants, v)
	}
	// An alternative is seldom taken, so it does without the shaders for aligned dims.
	k.Variants = append(k.Variants, slices.DeleteFunc(k.planner.Defaults(), func(v schedule.Variant) bool { return v.Aligned && s.machine.FewRows })...)
}

// farFrom returns whether some dim is not near its value in sizes.
func (s *state) farFrom(sizes map[string]int) *ir.Expr {
	far := s.Bool(false)
	for _, dim := range s.Source.Dims {
		if size, ok := sizes[dim.Name]; ok {
			least, most := s.Int(int64(size/NearFactor)), s.Int(min(int64(size)*NearFactor, math.MaxInt32))
			far = s.Or(far, s.Or(s.Less(s.Dim(dim), least), s.Less(most, s.Dim(dim))))
		}
	}
	return far
}

func (s *state) schedules() string {
	var text strings.Builder
	for _, k := range s.kernels {
		fmt.Fprintf(&text, "kernel %s\n", k.Name)
		for _, v := range k.Variants {
			fmt.Fprintf(&text, "  %s\n", v)
		}
		for _, phase := range k.phases {
			fmt.Fprintf(&text, "  go: %s\n", phase)
		}
	}
	return text.String()
}
