package derive

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// work is the arithmetic of a launch on Vulkan.
type work struct {
	invocations int64
	// operations is known unless it varies from run to run.
	operations float64
	varies     bool
}

func newWork(k *plan.Kernel, invocations int64, env *plan.Env) work {
	w := work{invocations: invocations, varies: varies(k.Operations)}
	if !estimated(k) {
		w.varies = slices.ContainsFunc(k.Loops, func(l plan.Loops) bool { return varies(l.Items) || varies(l.Cost) })
	}
	if !w.varies {
		w.operations = operations(k, env)
	}
	return w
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

// Work estimates the operations of a launch, and says how many invocations share them. Both are 0 for Go loops.
func (k *Kernel) Work(env *plan.Env) (float64, int64) {
	if k.work.varies {
		return operations(k.kernel, env), k.work.invocations
	}
	return k.work.operations, k.work.invocations
}
