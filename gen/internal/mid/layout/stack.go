package layout

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A Slice is one of a stack along its first axis. A dispatch binds it through a slot of its own, which has the stack's shape.
type Slice struct {
	Slot, Of Slot
	Index    *ir.Expr
}

// SliceAt returns the slice that a binding's slot stands for, or nil.
func (d *Dispatch) SliceAt(binding Slot) *Slice {
	if at := slices.IndexFunc(d.slices, func(s *Slice) bool { return s.Slot == binding }); at >= 0 {
		return d.slices[at]
	}
	return nil
}

// Storage returns the slot that holds the bytes of a binding.
func (d *Dispatch) Storage(binding Slot) Slot {
	if slice := d.SliceAt(binding); slice != nil {
		return slice.Of
	}
	return binding
}

// IsSaved reports whether the dispatch finds a version of a stack in a copy of the one slice that it reads.
func (d *Dispatch) IsSaved(value *ir.Buffer) bool {
	slot := d.Slots[value]
	return slot != nil && len(slot.Shape) > 0 && slot.Shape[0].IsInt(1) && slot.Shape[0] != value.Shape[0]
}

// indexesOf returns the distinct first subscripts with which nests read or write a value. It returns nil unless the host can tell them all.
func indexesOf(value *ir.Buffer, nests ...*fuse.Nest) (indexes []*ir.Expr) {
	for _, nest := range nests {
		var found []*ir.Expr
		for _, load := range analysis.Loads(flow.Exprs(nest.Members)...) {
			if load.Buffer == value {
				found = append(found, load.Args[0])
			}
		}
		for _, member := range nest.Members {
			if !slices.Contains(member.Results(), value) {
				continue
			}
			// A scatter that accumulates may keep private copies or residuals of all its target.
			if member.Kind != flow.Update || member.Compensated || member.Accumulates() && !member.IsCounter() {
				return nil
			}
			found = append(found, member.Subs[0])
		}
		for _, index := range found {
			if !hostComputes(index) || nest.TimeTile != nil && index.Has&ir.HasPass != 0 {
				return nil
			}
			if !slices.Contains(indexes, index) {
				indexes = append(indexes, index)
			}
		}
	}
	return indexes
}

// addSlices has a dispatch bind only the slices that it touches of each stack.
func (a *assigner) addSlices(d *Dispatch) {
	var values []*ir.Buffer
	slots := map[Slot]bool{}
	written := map[Slot][]*ir.Expr{}
	for _, nest := range d.Nests {
		for _, value := range slices.Concat(nest.Reads(), nest.Writes()) {
			if slots[d.Slots[value]] = true; a.IsStack(d.Slots[value]) && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		for _, member := range nest.Members {
			if slot := d.Slots[member.Out]; a.IsStack(slot) && len(member.Subs) > 0 {
				written[slot] = append(written[slot], member.Subs[0])
			}
		}
	}
	spare := target.MaxBuffers - len(slots) - len(d.Residuals)
	for _, value := range values {
		slot, indexes := d.Slots[value], indexesOf(value, d.Nests...)
		if spare -= max(len(indexes)-1, 0); len(indexes) > 1 && spare < 0 || d.Residuals[slot] != nil || a.mayCoincide(written[slot]) {
			continue
		}
		for _, index := range indexes {
			at := slices.IndexFunc(d.slices, func(s *Slice) bool { return s.Of == slot && s.Index == index })
			if at < 0 {
				at, d.slices = len(d.slices), append(d.slices, &Slice{new(*slot), slot, index})
			}
			d.Slices[value] = append(d.Slices[value], d.slices[at])
		}
	}
}

// mayCoincide reports whether two different subscripts may have one value. A driver keeps no order between stores through two bindings.
func (a *assigner) mayCoincide(indexes []*ir.Expr) bool {
	for i, x := range indexes {
		for _, y := range indexes[:i] {
			if _, constant := a.Sub(x, y).Int(); !constant {
				return true
			}
		}
	}
	return false
}

// saveSlices lets the updates of a stage change a stack in place although its old value is still to be
// read, if that is of one slice. The readers get a copy of it, where otherwise the whole variable would move.
func (b *blockAssigner) saveSlices(kernels []*fuse.Kernel, stage int) {
	for _, kernel := range kernels {
		if kernel.Stage != stage {
			return
		}
		for _, nest := range kernel.Nests {
			for _, member := range nest.Members {
				if member.Kind == flow.Update {
					b.saveSlice(writer{nest, member, member.Base}, stage)
				}
			}
		}
	}
}

func (b *blockAssigner) saveSlice(w writer, stage int) {
	from := b.slots[w.base]
	if b.source.Def(w.base) == nil {
		from = cmp.Or(b.moved[w.base], w.base)
	}
	if !b.IsStack(from) || b.yields(w.base, stage, w) {
		return
	}
	late := func(r read) bool { return r.stage >= stage && !r.base }
	var readers []*fuse.Nest
	for _, r := range b.reads[w.base] {
		if late(r) {
			readers = append(readers, r.nest)
		}
	}
	if indexes := indexesOf(w.base, readers...); len(indexes) == 1 {
		saved := flow.Temp(from.Name, from.Type, append([]*ir.Expr{b.Int(1)}, from.Shape[1:]...))
		b.saved[w.base], b.reads[w.base] = saved, slices.DeleteFunc(b.reads[w.base], late)
		b.before = append(b.before, &Copy{From: from, To: saved, Slice: indexes[0]})
	}
}

// hostComputes reports whether HostIndex gives exactly what a kernel would.
func hostComputes(index *ir.Expr) bool {
	ok := true
	ir.Walk(func(e *ir.Expr) bool {
		switch e.Op {
		case ir.OpMin:
			// The host holds a u64 param as at most 2^63-1, which a bound hides.
			if e.Args[0].Op == ir.OpParam && e.Args[1].Op == ir.OpConst && e.Type.IsInteger() && int64(e.Args[1].Bits) >= 0 {
				return false
			}
		case ir.OpParam:
			ok = ok && e.Type != plan.U64
		case ir.OpConvert:
			ok = ok && e.Stored == e.Type
		case ir.OpConst, ir.OpDim, ir.OpPass, ir.OpNot, ir.OpNe, ir.OpLe, ir.OpNeg, ir.OpComplement, ir.OpAbs, ir.OpSign, ir.OpMod,
			ir.OpClamp, ir.OpWrap, ir.OpMirror, ir.OpFault:
		default:
			_, known := hostOps[e.Op]
			ok = ok && known
		}
		ok = ok && !e.Type.IsFloat()
		return ok
	}, index)
	return ok
}

// HostIndex is HostExpr for a subscript, which wraps as it does in a kernel.
func HostIndex(s *flow.Spec, around []*Loop, index *ir.Expr) plan.Expr {
	return (&host{s, around, map[hostKey]plan.Expr{}}).expr(index, true)
}

// hostEdge brings a subscript inside an extent, as OpClamp, OpWrap or OpMirror does.
func hostEdge(op ir.Op, sub, extent plan.Expr) plan.Expr {
	last := plan.Apply(plan.OpSub, extent, plan.Const(1))
	modulo := func(period plan.Expr) plan.Expr {
		return plan.Apply(plan.OpRem, plan.Apply(plan.OpAdd, plan.Apply(plan.OpRem, sub, period), period), period)
	}
	switch op {
	case ir.OpWrap:
		return modulo(extent)
	case ir.OpMirror:
		period := plan.Apply(plan.OpAdd, last, last)
		return plan.Apply(plan.OpMin, modulo(period), plan.Apply(plan.OpSub, period, modulo(period)))
	}
	return plan.Apply(plan.OpMax, plan.Apply(plan.OpMin, sub, last), plan.Const(0))
}
