package lower

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// EachElement emits body for each element of a matrix that the invocation holds. It must not assign to a cell.
func (b *Builder) EachElement(of *kir.Matrix, body func()) {
	b.Emit(&kir.EachElement{Of: of, Body: b.nested(body)})
}

// GetElement returns a matrix's element at the place in hand.
func (b *Builder) GetElement(from *kir.Matrix) *ir.Expr {
	value := b.Local(from.Name, plan.F32)
	b.Emit(&kir.ElementLoad{Dst: value.Var, From: from})
	return value
}

// SetElement assigns to that.
func (b *Builder) SetElement(to *kir.Matrix, value *ir.Expr) {
	b.Emit(&kir.ElementStore{To: to, Value: b.Now(to.Name, value)})
}

// ElementPlace returns the place in hand, in the subgroup's share of a matrix of some size.
func (b *Builder) ElementPlace(height, width int) (row, col *ir.Expr) {
	below := func(name string, limit int) *ir.Expr {
		lo, hi := b.Int(0), b.Int(int64(limit))
		return b.define(b.Index(name, lo, hi), lo, hi)
	}
	row, col = below("row", height), below("col", width)
	b.Emit(&kir.ElementPlace{Row: row.Var, Col: col.Var})
	return row, col
}
