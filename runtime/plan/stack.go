package plan

import "math"

// A Slice says that a kernel touches only one slice, along the first axis, of the buffer at a binding.
//
// A buffer that BindsWhole is bound whole all the same, so that recorded commands serve every index. Of a larger one
// the binding starts at the last multiple of Alignment bytes that is not past the slice. OpSliceMask tells kernels which.
type Slice struct {
	Binding int
	// Index may be outside the buffer. The kernel then touches none of it.
	Index Expr
}

// BindsWhole reports whether a buffer of some bytes is bound whole where a kernel needs only a Slice.
func (env *Env) BindsWhole(bytes int64) bool {
	return bytes <= min(env.MaxBinding, math.MaxInt32)&^(Padding-1)
}

func (env *Env) sliceMask(slices, units, unitBytes int64) int64 {
	if env.BindsWhole(mul(mul(slices, units), unitBytes)) {
		return -1
	}
	return Alignment/unitBytes - 1
}
