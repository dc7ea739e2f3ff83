package check

import (
	"fmt"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// quantised checks the declaration of a buffer of a quantised type, and requires dims that give its rows whole blocks.
func (c *checker) quantised(b *ir.Buffer, decl syntax.Buffer) bool {
	switch {
	case !b.Type.IsQuantised():
		return true
	case b.Role != plan.In:
		c.errorf(decl.Type.At, "buffer %s is %s, so it must have the role in: kiln reads quantised types, and does not write them", b.Name, b.Type)
	case decl.CSR.IsValid():
		c.errorf(decl.CSR, "csr buffer %s cannot be %s, whose blocks need dense rows", b.Name, b.Type)
	case len(b.Shape) == 0:
		c.errorf(decl.Type.At, "buffer %s is %s, so it needs a shape whose last extent is a multiple of %d", b.Name, b.Type, b.Type.Block())
	default:
		last, block := b.Shape[len(b.Shape)-1], int64(b.Type.Block())
		message := fmt.Sprintf("buffer %s is %s, so its last extent must be a multiple of %d, and %s is not", b.Name, b.Type, block, last)
		length, fixed := last.Int()
		if !fixed {
			c.require(c.exprs.Apply(ir.OpEq, c.exprs.Apply(ir.OpRem, last, c.exprs.Int(block)), c.exprs.Int(0)), message)
		} else if length%block != 0 {
			c.errorf(decl.Name.At, "%s", message)
			return false
		}
		return true
	}
	return false
}
