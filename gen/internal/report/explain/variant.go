package explain

import (
	"regexp"

	"github.com/kiln/kiln/runtime/plan"
)

// typicalSharedBytes is the shared memory of a typical GPU, which also has every feature.
const typicalSharedBytes = 48 << 10

// typicalVariant returns the variant that the runtime would take on such a GPU with the limits in env, or nil.
func typicalVariant(kernel *plan.Kernel, env *plan.Env) *plan.Variant {
	for i := range kernel.Variants {
		v := &kernel.Variants[i]
		if v.Unless.Eval(env) == 0 && v.Invocations.Eval(env) <= env.MaxInvocations && v.SharedBytes.Eval(env) <= typicalSharedBytes {
			return v
		}
	}
	return nil
}

// shaderName matches PROGRAM_KERNEL_VARIANT.spv. A plan has a variant's name nowhere else.
var shaderName = regexp.MustCompile(`^.*_\d+_(.*)\.spv$`)

func variantName(v *plan.Variant) string { return shaderName.ReplaceAllString(v.Shader, "$1") }
