package derive

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/internal/backend"
	"github.com/kiln/kiln/runtime/plan"
)

// A Kernel is a kernel whose variant has been chosen.
type Kernel struct {
	// Varying lists the expressions that mention params or pass numbers, and so wait for a run.
	Varying []*plan.Expr
	// Idle says that the kernel has no workgroups.
	Idle bool
	// Variant is the index of the choice.
	Variant int

	kernel     *plan.Kernel
	variant    *plan.Variant // nil for Go loops
	work       Work
	workVaries bool
}

// Next returns the kernel with the next variant that suits the device, if there is one.
func (k *Kernel) Next(env *plan.Env, device *backend.Info) (next Kernel, ok bool) {
	next.Variant = k.Variant + 1
	ok = next.fill(k.kernel, env, device) == nil
	return next, ok
}

// fill completes k with the first variant, from k.Variant on, that suits the device.
func (k *Kernel) fill(kernel *plan.Kernel, env *plan.Env, device *backend.Info) error {
	k.kernel = kernel
	if device.Kind == backend.Go {
		if len(kernel.Loops) == 0 {
			return fmt.Errorf("kernel %s is %w: it was compiled without Go loops, so name a Vulkan device, such as %q",
				kernel.Name, backend.ErrUnsupported, "vulkan")
		}
	} else if err := k.choose(env, device); err != nil {
		return err
	}
	k.evaluate(func(e *plan.Expr) int64 {
		if varies(*e) {
			k.Varying = append(k.Varying, e)
		}
		return 0
	})
	return nil
}

func varies(e plan.Expr) bool {
	return e.Op == plan.OpParam || e.Op == plan.OpPass || slices.ContainsFunc(e.Args, varies)
}

func (k *Kernel) choose(env *plan.Env, device *backend.Info) error {
	lack := "no variant of it fits these dims"
	for ; k.Variant < len(k.kernel.Variants); k.Variant++ {
		v := &k.kernel.Variants[k.Variant]
		if v.Model != "" && v.Model != plan.ModelOf(device.Name) || v.Unless.Eval(env) != 0 {
			continue
		}
		if lack = k.lack(v, env, device); lack != "" {
			continue
		}
		groups := v.Groups.Eval(env)
		if groups > math.MaxInt32 {
			return fmt.Errorf("kernel %s is %w: it needs %d workgroups, and the limit is %d", k.kernel.Name, backend.ErrTooLarge, groups, math.MaxInt32)
		}
		k.variant, k.Idle = v, groups <= 0
		k.estimateWork(groups*v.Invocations.Eval(env), env)
		return nil
	}
	return fmt.Errorf("kernel %s is %w: %s", k.kernel.Name, backend.ErrUnsupported, lack)
}

// lack says what keeps the device from running v, or "".
func (k *Kernel) lack(v *plan.Variant, env *plan.Env, device *backend.Info) string {
	if missing := v.Needs &^ device.Features; missing != 0 {
		return fmt.Sprintf("%s lacks %s", device.Name, featureNames(missing))
	}
	for _, limit := range []struct {
		what       string
		need, have int64
	}{
		{"invocations in a workgroup", v.Invocations.Eval(env), device.MaxInvocations},
		{"bytes of shared memory", v.SharedBytes.Eval(env), device.SharedBytes},
		{"storage buffers", int64(len(k.kernel.Writes)), int64(device.MaxBindings)},
	} {
		if limit.need > limit.have {
			return fmt.Sprintf("it needs %d %s, and %s has %d", limit.need, limit.what, device.Name, limit.have)
		}
	}
	return ""
}

func featureNames(features plan.Features) string {
	var names []string
	for bit, name := range []string{"shaderInt64", "shaderFloat64", "subgroup operations", "f32 atomics", "64-bit atomics", "shared f32 atomics", "shared 64-bit atomics", "f64 atomics",
		"f16 matrix units", "bf16 matrix units", "i8 matrix units", "u8 matrix units"} {
		if features>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " and ")
}

// Launch returns the launch in which the Varying expressions have the given values.
func (k *Kernel) Launch(env *plan.Env, values []int64) *backend.Launch {
	next := 0
	return k.evaluate(func(e *plan.Expr) int64 {
		if next < len(k.Varying) && e == k.Varying[next] {
			next++
			return values[next-1]
		}
		return e.Eval(env)
	})
}

// evaluate builds a launch, calling value on its expressions in a fixed order.
func (k *Kernel) evaluate(value func(*plan.Expr) int64) *backend.Launch {
	words := func(list []plan.Expr) []int32 {
		out := make([]int32, len(list))
		for i := range list {
			out[i] = int32(value(&list[i]))
		}
		return out
	}
	launch := &backend.Launch{Kernel: k.kernel}
	if v := k.variant; v != nil {
		launch.Shader, launch.Invocations, launch.Groups = v.Shader, int32(value(&v.Invocations)), int32(value(&v.Groups))
		launch.Constants, launch.Args = words(v.Constants), words(v.Args)
		return launch
	}
	for i := range k.kernel.Loops {
		l := &k.kernel.Loops[i]
		launch.Phases = append(launch.Phases, backend.Phase{
			Items:        value(&l.Items),
			Cost:         value(&l.Cost),
			ScratchBytes: value(&l.ScratchBytes),
			Args:         words(l.Args),
		})
	}
	return launch
}
