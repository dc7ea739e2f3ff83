package lower

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// slice returns the one slice of a stack through which a value is bound, or nil. The slot of a slice stands for itself.
func (b *Builder) slice(value *ir.Buffer) *layout.Slice {
	if slices := b.Target.Dispatch.Slices[value]; len(slices) == 1 {
		return slices[0]
	}
	return b.Target.Dispatch.SliceAt(value)
}

// sliceFor returns what stands for a value in a load: the slot of the right slice if the kernel reads several, and else the value.
func (b *Builder) sliceFor(value *ir.Buffer, subs []*ir.Expr) *ir.Buffer {
	if slices := b.Target.Dispatch.Slices[value]; len(slices) > 1 {
		for _, slice := range slices {
			if index := b.Resolve(slice.Index); index == subs[0] || b.Eval(index).X == subs[0] {
				return slice.Slot
			}
		}
	}
	return value
}

// sliceStart returns the index in its binding of a slice's first element: see plan.Slice.
// It keeps the factors of two that the size of a slice has, since vector accesses rely on them.
func (b *Builder) sliceStart(value *ir.Buffer, index *ir.Expr) *ir.Expr {
	shape := b.ResolveAll(value.Shape)
	stride, unit := b.Canonical(b.Product(shape[1:]...)), plan.Alignment/value.Type.Size()
	for !b.MultipleOf(stride, unit) {
		unit /= 2
	}
	units := b.Divided(stride, unit)
	mask := b.Host(plan.OpSliceMask, shape[0], units, b.Int(int64(unit*value.Type.Size())))
	return b.Times(b.Apply(ir.OpAnd, b.Mul(index, units), mask), unit)
}

// Reach returns the end of the addresses at which a value's elements lie, for a test of an address that may be outside.
// The product of the shape will not do, since the binding of a stack may hold only a slice.
func (b *Builder) Reach(value *ir.Buffer) *ir.Expr {
	shape := b.ResolveAll(value.Shape)
	if b.Target.Dispatch.IsSaved(value) {
		return b.Product(shape[1:]...)
	}
	if slice := b.slice(value); slice != nil {
		index := b.Eval(b.Resolve(slice.Index)).X
		return b.Select(b.Inside(index, shape[0]), b.Add(b.sliceStart(value, index), b.Product(shape[1:]...)), b.Int(0))
	}
	return b.Product(shape...)
}
