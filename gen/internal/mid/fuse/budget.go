package fuse

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
)

// TooMuchCode is a reason to keep things in different kernels.
const TooMuchCode = "one kernel would have too much code"

// maxSize bounds the expression nodes of a kernel, and so the driver's compile time.
const maxSize = 2500

// A budget counts the code and the buffers of a kernel in the making.
type budget struct {
	exprs  map[*ir.Expr]bool
	inputs map[*ir.Buffer]bool
}

// admit counts exprs in, unless they and outputs would overfill the kernel; then it says why. The first always fit.
func (b *budget) admit(exprs []*ir.Expr, outputs int) (refusal string) {
	var added []*ir.Expr
	inputs := map[*ir.Buffer]bool{}
	ir.Walk(func(e *ir.Expr) bool {
		if b.exprs[e] {
			return false
		}
		if added = append(added, e); e.Op == ir.OpLoad && !b.inputs[e.Buffer] {
			inputs[e.Buffer] = true
		}
		return true
	}, exprs...)
	switch {
	case b.exprs == nil:
		b.exprs, b.inputs = map[*ir.Expr]bool{}, map[*ir.Buffer]bool{}
	case len(b.inputs)+len(inputs)+outputs > target.MaxBuffers:
		return fmt.Sprintf("one kernel would bind more than %d buffers", target.MaxBuffers)
	case len(b.exprs)+len(added) > maxSize:
		return TooMuchCode
	}
	for _, e := range added {
		b.exprs[e] = true
	}
	for input := range inputs {
		b.inputs[input] = true
	}
	return ""
}
