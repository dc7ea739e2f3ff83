package compile

import (
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// An assembler fills in one plan.
type assembler struct {
	*output
	*flow.Spec
	plan *plan.Plan
	unit *Unit
	// prefix starts the names of its shaders.
	prefix string
	// distributed says that the plan is that of one rank.
	distributed bool
	params      layout.Slot
	// indexes has the place of each slot in the plan's buffers. That of a temp holds for one program.
	indexes map[layout.Slot]int
	// lowered has the kernel for each signature, and known is shared by all signatures.
	lowered map[loweredKey]*lowered
	known   numbering[*ir.Buffer]
	// countable has the numbers of points that the plan requires an i32 to hold.
	countable map[*ir.Expr]bool
}

func newAssembler(out *output, s *flow.Spec, prefix string) *assembler {
	file := filepath.Base(s.Source.File)
	a := &assembler{
		output: out, Spec: s, prefix: prefix, distributed: prefix != "", indexes: map[layout.Slot]int{}, lowered: map[loweredKey]*lowered{}, countable: map[*ir.Expr]bool{},
		plan:   &plan.Plan{Version: plan.Version1, Name: strings.TrimSuffix(file, filepath.Ext(file))},
		params: &ir.Buffer{Name: "params", Type: plan.U32, Role: plan.Params, Shape: []*ir.Expr{s.Int(int64(2 * len(s.Source.Params)))}},
	}
	a.unit = &Unit{Spec: s, Plan: a.plan}
	for _, dim := range s.Source.Dims {
		a.plan.Dims = append(a.plan.Dims, plan.Dim{Name: dim.Name, Hidden: dim.Hidden})
	}
	for _, p := range s.Source.Params {
		a.plan.Params = append(a.plan.Params, plan.Param{Name: p.Name, Type: p.Type, Default: p.Default, HasDefault: p.HasDefault})
	}
	for _, home := range s.Homes {
		if home.Role != plan.Temp && home.Role != plan.Table {
			a.index(home)
		}
	}
	for _, parts := range s.Sparse {
		matrix := plan.Sparse{
			Name: parts.Source.Name, Rows: a.host(nil, parts.Shape[0]), Cols: a.host(nil, parts.Shape[1]),
			Entries: slices.Index(s.Source.Dims, parts.Source.Entries), Ptr: a.index(parts.Ptr), Col: a.index(parts.Col), Values: a.index(parts.Values),
		}
		if parts.Transposed {
			a.plan.Sparse[len(a.plan.Sparse)-1].Transposed = &matrix
		} else {
			a.plan.Sparse = append(a.plan.Sparse, matrix)
		}
	}
	for _, r := range s.Source.Requires {
		a.plan.Requires = append(a.plan.Requires, plan.Requirement{Holds: a.host(nil, r.Holds), Message: r.Message})
	}
	return a
}

func (a *assembler) host(around []*layout.Loop, e *ir.Expr) plan.Expr {
	return layout.HostExpr(a.Spec, around, e)
}

// index returns a slot's place in the plan's buffers, adding it if it has none.
func (a *assembler) index(slot layout.Slot) int {
	if index, ok := a.indexes[slot]; ok {
		return index
	}
	var data []byte
	for _, bits := range slot.Data {
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+slot.Type.Size()]
	}
	a.indexes[slot] = len(a.plan.Buffers)
	a.plan.Buffers = append(a.plan.Buffers, plan.Buffer{
		Name: slot.Name, Type: slot.Type, Role: slot.Role, Shape: layout.HostExprs(a.Spec, nil, slot.Shape), Data: string(data),
		Stacked: a.IsStack(slot),
	})
	return a.indexes[slot]
}

func (a *assembler) indexAll(slots []layout.Slot) []int {
	var indexes []int
	for _, slot := range slots {
		indexes = append(indexes, a.index(slot))
	}
	return indexes
}

// addTemps adds a program's temps: at their offsets if all sizes are fixed, else each above those that it must clear.
// They are empty unless needed holds. It returns their places in the plan's buffers.
func (a *assembler) addTemps(temps []*layout.Temp, only plan.Backend, needed *ir.Expr) (indexes []int) {
	fixed := true
	for _, temp := range temps {
		delete(a.indexes, temp.Slot)
		indexes = append(indexes, a.index(temp.Slot))
		buffer := &a.plan.Buffers[a.indexes[temp.Slot]]
		if !needed.IsBool(true) {
			buffer.Shape = slices.Insert(buffer.Shape, 0, a.host(nil, a.Select(needed, a.Int(1), a.Int(0))))
		}
		fixed = fixed && !slices.ContainsFunc(buffer.Shape, func(extent plan.Expr) bool { return extent.Op != plan.OpConst })
	}
	for _, temp := range temps {
		buffer := &a.plan.Buffers[a.indexes[temp.Slot]]
		buffer.Only = only
		if fixed {
			buffer.Offset = temp.Offset
			continue
		}
		for _, below := range temp.Above {
			buffer.Above = append(buffer.Above, a.indexes[below.Slot])
		}
	}
	return indexes
}

func (a *assembler) steps(steps []layout.Step, around []*layout.Loop) []plan.Step {
	var planned []plan.Step
	for _, step := range steps {
		planned = append(planned, a.step(step, around))
	}
	return planned
}

func (a *assembler) dispatch(d *layout.Dispatch) plan.Dispatch {
	planned := plan.Dispatch{Kernel: d.Index}
	for binding, slot := range d.Bindings {
		index := a.index(d.Storage(slot))
		planned.Buffers = append(planned.Buffers, index)
		if slice := d.SliceAt(slot); slice != nil {
			planned.Slices = append(planned.Slices, plan.Slice{Binding: binding, Index: layout.HostIndex(a.Spec, d.Around, slice.Index)})
		} else {
			a.plan.Buffers[index].Stacked = false
		}
	}
	return planned
}

func (a *assembler) step(step layout.Step, around []*layout.Loop) plan.Step {
	switch step := step.(type) {
	case *layout.Dispatch:
		return a.dispatch(step)
	case *layout.Fill:
		return plan.Fill{Buffer: a.index(step.Slot), Word: step.Word}
	case *layout.Copy:
		planned := plan.Copy{From: a.index(step.From), To: a.index(step.To)}
		if step.Slice != nil {
			planned.Sliced, planned.Index = true, layout.HostIndex(a.Spec, around, step.Slice)
		}
		return planned
	case *layout.Communicate:
		return plan.Communicate{Comm: step.Comm, Reads: a.indexAll(step.Reads), Writes: a.indexAll(step.Writes)}
	case *layout.Loop:
		if step.Stops {
			a.index(a.Status)
		}
		loop := plan.Loop{
			Count: layout.HostCount(a.Spec, around, step.Count), Stops: step.Stops, Guarded: step.Guarded,
			Test: a.steps(step.Test, around), Body: a.steps(step.Body, append(slices.Clip(around), step)),
		}
		for _, swap := range step.Swaps {
			loop.Swaps = append(loop.Swaps, plan.Swap{Home: a.index(swap.To), Spare: a.index(swap.From)})
		}
		for _, rotation := range step.Rotations {
			loop.Rotations = append(loop.Rotations, rotation.Plan(a.index))
		}
		return loop
	}
	return plan.Barrier{}
}
