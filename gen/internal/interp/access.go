package interp

import (
	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An axis is one subscript of a read or a write.
type axis struct {
	subscript value
	typ       ir.Type
	extent    int64
	boundary  ir.Boundary
}

func (c *compiler) axes(b *ir.Buffer, subscripts []*ir.Expr, boundary []ir.Boundary) []axis {
	axes := make([]axis, len(subscripts))
	for i, extent := range Shape(b, c.dims) {
		axes[i] = axis{subscript: c.compile(subscripts[i]), typ: subscripts[i].Type, extent: int64(extent)}
		if boundary != nil {
			axes[i].boundary = boundary[i]
		}
	}
	return axes
}

// The offsets of accesses that reach no element.
const (
	padded  = -1
	faulted = -2
)

// locate returns the row-major offset that axes name. If it is padded, padding is what a read gives.
func locate(axes []axis) (offset int64, padding uint64) {
	var miss int64
	for i := range axes {
		a := &axes[i]
		at := tensor.Int(a.typ, a.subscript())
		switch edge := a.boundary.Edge; {
		case uint64(at) < uint64(a.extent):
		case edge == ir.EdgeFault:
			miss = faulted
		case miss != 0:
		case edge == ir.EdgeConstant:
			miss, padding = padded, a.boundary.Value.Bits
		case a.extent == 0:
			miss = padded
		default:
			at = a.fold(at)
		}
		offset = offset*a.extent + at
	}
	if miss != 0 {
		return miss, padding
	}
	return offset, 0
}

// fold brings a subscript from outside the axis into it.
func (a *axis) fold(at int64) int64 {
	negative := at < 0 && a.typ.IsSigned()
	if a.boundary.Edge == ir.EdgeClamp {
		if negative {
			return 0
		}
		return a.extent - 1
	}
	period := a.extent
	if a.boundary.Edge == ir.EdgeMirror {
		period = max(2*a.extent-2, 1)
	}
	if negative {
		at = (at%period + period) % period
	} else {
		at = int64(uint64(at) % uint64(period))
	}
	if at >= a.extent {
		return period - at
	}
	return at
}

func (c *compiler) load(e *ir.Expr) value {
	b := e.Buffer
	axes := c.axes(b, e.Args, b.Boundary)
	var element func(offset int64) uint64
	if b.Entries != nil {
		element = c.matrix(b).at
	} else {
		t := c.storage(b)
		element = func(offset int64) uint64 { return t.At(int(offset)) }
	}
	return func() uint64 {
		offset, padding := locate(axes)
		switch offset {
		case faulted:
			c.fault(plan.BadRead, b.Name)
			return 0
		case padded:
			return padding
		}
		return element(offset)
	}
}
