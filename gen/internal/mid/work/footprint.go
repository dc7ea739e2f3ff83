package work

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

// A region is some elements of a buffer, inside the product of a set for each axis.
type region struct {
	axes     []axis
	elements float64
}

// An axis is the values of a subscript. Sub is nil if several have contributed.
type axis struct {
	set
	sub *ir.Expr
}

// regionOf returns the elements that subs reach inside a scope.
func regionOf(in *scope, buffer *ir.Buffer, subs []*ir.Expr) region {
	r := region{axes: make([]axis, len(subs)), elements: 1}
	for i, sub := range subs {
		r.axes[i] = axis{in.values(sub, everywhere).inside(in.eval(buffer.Shape[i])), sub}
		r.elements = product(r.elements, r.axes[i].count)
	}
	// A diagonal or a triangle has fewer points than its box.
	r.elements = min(r.elements, in.points(freeIn(subs)))
	return r
}

func freeIn(exprs []*ir.Expr) (vars []*ir.Var) {
	for _, e := range exprs {
		vars = append(vars, e.Free...)
	}
	return vars
}

func whole(h *host, buffer *ir.Buffer) region {
	r := region{elements: h.elements(buffer)}
	for _, extent := range buffer.Shape {
		r.axes = append(r.axes, axis{set: between(0, h.eval(extent)-1)})
	}
	return r
}

// hull returns the box round two regions.
func (r region) hull(q region) region {
	if slices.Equal(r.axes, q.axes) && !slices.ContainsFunc(r.axes, func(a axis) bool { return a.sub == nil }) {
		return region{r.axes, max(r.elements, q.elements)}
	}
	box := region{axes: slices.Clone(r.axes), elements: 1}
	for i, a := range q.axes {
		if a != box.axes[i] || a.sub == nil {
			box.axes[i] = axis{set: a.union(box.axes[i].set)}
		}
		box.elements = product(box.elements, box.axes[i].count)
	}
	return box
}

// A footprint has regions of each slot that count as disjoint.
type footprint map[layout.Slot][]region

// add joins r with a region that it overlaps, as those of a stencil do, or else keeps it apart, as a row from a column.
func (f footprint) add(slot layout.Slot, r region) {
	if slot == nil || r.elements == 0 {
		return
	}
	for i, old := range f[slot] {
		if len(old.axes) != len(r.axes) {
			continue
		}
		if box := old.hull(r); box.elements <= old.elements+r.elements {
			f[slot][i] = box
			return
		}
	}
	f[slot] = append(f[slot], r)
}

func (f footprint) bytes(h *host) map[layout.Slot]float64 {
	bytes := make(map[layout.Slot]float64, len(f))
	for slot, regions := range f {
		elements := 0.0
		for _, r := range regions {
			elements += r.elements
		}
		bytes[slot] = min(elements, h.elements(slot)) * float64(slot.Type.Size())
	}
	return bytes
}
