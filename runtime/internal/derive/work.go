package derive

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// Work is the arithmetic of a launch on Vulkan. It is zero for Go loops.
type Work struct {
	Operations float64
	// Share is the part of them that falls to one invocation.
	Share float64
}

// Work returns an estimate for the current params and pass numbers.
func (k *Kernel) Work(env *plan.Env) Work {
	if k.workVaries {
		return Work{operations(k.kernel, env), k.work.Share}
	}
	return k.work
}

// estimateWork finds as much of the work as the dims decide.
func (k *Kernel) estimateWork(invocations int64, env *plan.Env) {
	k.work.Share, k.workVaries = 1/float64(max(invocations, 1)), varies(k.kernel.Operations)
	if !estimated(k.kernel) {
		k.workVaries = slices.ContainsFunc(k.kernel.Loops, func(l plan.Loops) bool { return varies(l.Items) || varies(l.Cost) })
	}
	if !k.workVaries {
		k.work.Operations = operations(k.kernel, env)
	}
}

func estimated(k *plan.Kernel) bool {
	return k.Operations.Op != plan.OpConst || k.Operations.Value != 0
}

func operations(k *plan.Kernel, env *plan.Env) (sum float64) {
	if estimated(k) {
		return float64(k.Operations.Eval(env))
	}
	for i := range k.Loops {
		sum += float64(max(k.Loops[i].Items.Eval(env), 0)) * float64(k.Loops[i].Cost.Eval(env))
	}
	return sum
}
