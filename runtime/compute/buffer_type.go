package compute

import "github.com/kiln/kiln/runtime/plan"

// Type returns the buffer's type in the spec. T alone does not tell one quantised type from another.
func (b *Buffer[T]) Type() plan.Type {
	if b.err != nil {
		return 0
	}
	return b.in.plan.Buffers[b.index].Type
}
