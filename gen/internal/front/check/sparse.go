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

// checkSparse refuses reads of csr buffers that visiting only the stored entries would get wrong.
func (c *checker) checkSparse(pos token.Pos, roots ...*ir.Expr) {
	if !slices.ContainsFunc(c.spec.Dims, func(d *ir.Dim) bool { return d.Hidden }) {
		return
	}
	seen, stored := map[*ir.Expr]bool{}, map[*ir.Var]bool{}
	var visit func(e *ir.Expr)
	visit = func(e *ir.Expr) {
		if seen[e] || e.Has&ir.HasLoad == 0 || !c.spend(pos, 1) {
			return
		}
		seen[e] = true
		operands := e.Args
		switch {
		case e.IsSparse() && e.Args[0] != e.Args[1] && !stored[e.Args[0].Var] && !stored[e.Args[1].Var]:
			c.misusedSparse(e, pos)
		case e.Op == ir.OpReduce:
			for _, r := range e.Ranges() {
				stored[r.Index] = r.IsStored()
			}
			if others, ok := besideFactor(e, stored); ok {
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

// besideFactor returns all that the body of a sum is made of, but for one csr factor that it runs along.
func besideFactor(e *ir.Expr, stored map[*ir.Var]bool) (others []*ir.Expr, ok bool) {
	if e.Reduction != ir.Sum {
		return nil, false
	}
	isFactor := func(load *ir.Expr) bool {
		column := load.Args[1].Var
		return slices.Contains(e.Bound, column) && !stored[column] && !load.Args[0].Uses(column)
	}
	if sum := e.SparseSum(); sum != nil {
		isFactor = func(load *ir.Expr) bool { return load == sum.Factor }
	}
	return otherFactors(e.Body(), isFactor, map[*ir.Expr]bool{})
}

// otherFactors finds a csr factor of e that is wanted, and returns all else that e is made of.
func otherFactors(e *ir.Expr, wanted func(load *ir.Expr) bool, seen map[*ir.Expr]bool) (others []*ir.Expr, ok bool) {
	if seen[e] {
		return nil, false
	}
	if seen[e] = true; e.IsSparse() {
		return slices.Clone(e.Args), wanted(e)
	}
	for i, factor := range e.Args[:e.LinearOperands()] {
		if others, ok := otherFactors(factor, wanted, seen); ok {
			return append(append(others, e.Args[:i]...), e.Args[i+1:]...), true
		}
	}
	return nil, false
}

func (c *checker) misusedSparse(load *ir.Expr, pos token.Pos) {
	c.errorf(c.site(load, pos), "csr buffer %s is sparse, so it may stand only as one factor %[1]s[i, j] in a sum over i or j, "+
		"as %[1]s[i, i], or in a reduction with for j in stored(%[1]s, i)", load.Buffer.Name)
}
