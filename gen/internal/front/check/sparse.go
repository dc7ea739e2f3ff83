package check

import (
	"go/token"
	"slices"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// sparseFormat checks the declaration of a csr buffer, and gives it the dim that counts its entries.
func (c *checker) sparseFormat(b *ir.Buffer, decl syntax.Buffer) bool {
	switch {
	case !decl.CSR.IsValid():
		return true
	case len(b.Shape) != 2:
		c.errorf(decl.CSR, "csr buffer %s must have rank 2, not %d", b.Name, len(b.Shape))
	case b.Role != plan.In:
		c.errorf(decl.CSR, "csr buffer %s must have the role in", b.Name)
	case b.Type == plan.Bool:
		c.errorf(decl.CSR, "csr buffer %s must hold numbers, not bool", b.Name)
	case b.Boundary != nil:
		c.errorf(decl.BoundaryPos, "csr buffer %s cannot have a boundary", b.Name)
	default:
		b.Entries = &ir.Dim{Name: b.Name + ".entries", Pos: b.Pos, Hidden: true}
		return true
	}
	return false
}

func isSparse(e *ir.Expr) bool { return e.Op == ir.OpLoad && e.Buffer.Entries != nil }

// checkSparse refuses reads of csr buffers that visiting only the stored entries would get wrong.
func (c *checker) checkSparse(pos token.Pos, roots ...*ir.Expr) {
	if !slices.ContainsFunc(c.spec.Dims, func(d *ir.Dim) bool { return d.Hidden }) {
		return
	}
	seen := map[*ir.Expr]bool{}
	var visit func(e *ir.Expr)
	visit = func(e *ir.Expr) {
		if seen[e] || e.Has&ir.HasLoad == 0 || !c.spend(pos, 1) {
			return
		}
		seen[e] = true
		operands := e.Args
		switch {
		case isSparse(e) && e.Args[0] != e.Args[1]:
			c.misusedSparse(e, pos)
		case e.Op == ir.OpReduce && e.Reduction == ir.Sum:
			if others, ok := otherFactors(e.Body(), e.Bound, map[*ir.Expr]bool{}); ok {
				operands = append(others, e.Args[1:]...)
			}
		}
		for _, operand := range operands {
			visit(operand)
		}
	}
	for _, root := range roots {
		visit(root)
	}
}

// otherFactors finds a factor A[i, j] of e with j among columns, and returns all else that e is made of.
func otherFactors(e *ir.Expr, columns []*ir.Var, seen map[*ir.Expr]bool) (others []*ir.Expr, ok bool) {
	if seen[e] {
		return nil, false
	}
	seen[e] = true
	linear := 0
	switch {
	case isSparse(e):
		row, column := e.Args[0], e.Args[1]
		return []*ir.Expr{row}, column.Op == ir.OpVar && slices.Contains(columns, column.Var) && !row.Uses(column.Var)
	case e.Op == ir.OpMul:
		linear = 2
	case e.Op == ir.OpNeg, e.Op == ir.OpDiv && e.Type.IsFloat(), e.Op == ir.OpConvert && keepsSums(e.Args[0].Type, e.Stored):
		linear = 1
	}
	for i, factor := range e.Args[:linear] {
		if others, ok := otherFactors(factor, columns, seen); ok {
			return append(append(others, e.Args[:i]...), e.Args[i+1:]...), true
		}
	}
	return nil, false
}

// keepsSums reports whether duplicate entries may be converted before they are added.
func keepsSums(from, to plan.Type) bool {
	return to == to.Value() && (to.IsFloat() || to.IsInteger() && from.IsInteger())
}

func (c *checker) misusedSparse(load *ir.Expr, pos token.Pos) {
	name := load.Buffer.Name
	c.errorf(c.site(load, pos), "csr buffer %s is sparse, so it may stand only as one factor %s[i, j] in a sum over j, or as %s[i, i]", name, name, name)
}
