package explain

import (
	"github.com/kiln/kiln/runtime/plan"
)

// typicalSharedBytes is the shared memory of a typical GPU, which also has every feature.
const typicalSharedBytes = 48 << 10

// typicalVariant returns the place of the variant that the runtime would take on such a GPU with the limits in env, or -1.
func typicalVariant(kernel *plan.Kernel, env *plan.Env) int {
	for i := range kernel.Variants {
		v := &kernel.Variants[i]
		if v.Model == "" && v.Unless.Eval(env) == 0 && v.Invocations.Eval(env) <= env.MaxInvocations && v.SharedBytes.Eval(env) <= typicalSharedBytes {
			return i
		}
	}
	return -1
}
