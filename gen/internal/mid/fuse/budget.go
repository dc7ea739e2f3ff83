package fuse

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const tooMuchCode = "one kernel would have too much code"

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
	case len(b.inputs)+len(inputs)+outputs > maxBuffers:
		return fmt.Sprintf("one kernel would bind more than %d buffers", maxBuffers)
	case len(b.exprs)+len(added) > maxSize:
		return tooMuchCode
	}
	for _, e := range added {
		b.exprs[e] = true
	}
	for input := range inputs {
		b.inputs[input] = true
	}
	return ""
}

// maxPasses leaves some of the 65,535 passes that lavapipe allows an invocation to the kernel's own loops.
const maxPasses = 60_000

// passes adds up those of each loop in exprs that always runs a known number.
func passes(s *flow.Spec, exprs ...*ir.Expr) (total int) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpLoop && e.FuncLoop().While.IsBool(true) {
			count, _ := s.Fixed([]ir.Range{e.FuncLoop().Range})
			total += count
		}
		return e.Has&ir.HasLoop != 0
	}, exprs...)
	return total
}

// maxAccumulators bounds the reductions that a nest carries in registers.
const maxAccumulators = 48

func accumulates(n *flow.Node) bool { return n.Op != ir.OpInvalid }
