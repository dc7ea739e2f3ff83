package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

// A describer lists a program's steps and stages.
type describer struct {
	*Report
	program *Program
	unit    *compile.Unit
	// reasons has those of the dispatches still to come.
	reasons []string
	// fresh says that the next step opens a stage.
	fresh bool
	// numbered has the names of the slots whose own are ambiguous.
	numbered map[layout.Slot]string
	// run sums the steps so far over all their launches, and moved the bytes of one launch of each kernel.
	run   struct{ operations, bytes, launches, workgroups float64 }
	moved float64
	notes notes
}

func (d *describer) name(slot layout.Slot) string { return cmp.Or(d.numbered[slot], slot.Name) }

func (d *describer) steps(steps []layout.Step, around []*layout.Loop) []Step {
	described := []Step{}
	for _, step := range steps {
		var s Step
		switch step := step.(type) {
		case *layout.Barrier:
			d.fresh = true
			continue
		case *layout.Loop:
			described = append(described, d.steps(step.Test, around)...)
			described = append(described, d.loop(step, around))
			continue
		case *layout.Dispatch:
			s = d.kernel(step)
		case *layout.Fill:
			s = Step{Kind: "fill", Name: d.name(step.Slot), Bytes: new(d.bytes(step.Slot))}
		case *layout.Copy:
			s = Step{Kind: "copy", Name: d.name(step.To), Bytes: new(2 * d.bytes(step.To))}
		case *layout.Communicate:
			s = Step{Kind: "communicate", Name: step.Text}
		}
		if s.Work == nil && s.Bytes != nil {
			d.run.bytes += float64(*s.Bytes) * d.counter.Repeats(around)
		}
		described = append(described, s)
		d.addToStage(s)
	}
	return described
}

func (d *describer) addToStage(s Step) {
	if d.fresh {
		d.program.Stages, d.fresh = append(d.program.Stages, nil), false
	}
	label, open := s.Name, &d.program.Stages[len(d.program.Stages)-1]
	if s.Kind != "kernel" {
		label = s.Kind + " " + s.Name
	}
	*open = append(*open, label)
}

func (d *describer) loop(loop *layout.Loop, around []*layout.Loop) Step {
	d.program.AtMost = d.program.AtMost || loop.Stops
	for _, swap := range loop.Swaps {
		d.run.bytes += float64(2*d.bytes(swap.To)) * d.counter.SwapsBack(around, loop)
	}
	for _, rotation := range loop.Rotations {
		d.run.bytes += float64(2*d.bytes(rotation.Spare)) * d.counter.RotatesBack(around, loop, rotation)
	}
	return Step{Kind: "loop", Name: describeLoop(loop), Body: d.steps(loop.Body, append(slices.Clip(around), loop))}
}

func describeLoop(loop *layout.Loop) string {
	text := "repeat " + loop.Text
	switch count := loop.Count; {
	case count.IsInt(1) && loop.Test != nil:
		text = "if its condition holds"
	case loop.Stops:
		text += ", or until its condition stops it"
	case count.Op == ir.OpSelect && count.Args[1].IsInt(1) && count.Args[2].IsInt(0):
		text = "if " + count.Args[0].String()
	}
	for _, swap := range loop.Swaps {
		text += "; " + swap.To.Name + " has two slots"
	}
	for _, rotation := range loop.Rotations {
		text += fmt.Sprintf("; %s rotates through %d slots", rotation.Slots[0].Name, len(rotation.Slots))
	}
	return text
}

func (d *describer) kernel(dispatch *layout.Dispatch) Step {
	s := Step{Kind: "kernel", Name: dispatch.Name(), Rules: dispatch.Rules, Reason: d.reasons[0]}
	d.reasons = d.reasons[1:]
	var schedules []string
	for _, nest := range dispatch.Nests {
		if !slices.Contains(schedules, nest.Schedule()) {
			schedules = append(schedules, nest.Schedule())
		}
		s.Shared = append(s.Shared, shared(nest, dispatch.Aliases)...)
	}
	s.Schedule = strings.Join(schedules, " and ")
	d.program.Shared += len(s.Shared)
	for _, variant := range d.unit.Plan.Kernels[dispatch.Index].Variants {
		if !slices.Contains(s.Shaders, variant.Shader) {
			s.Shaders = append(s.Shaders, variant.Shader)
		}
	}
	reads, writes := d.accesses(dispatch)
	for _, slot := range reads {
		s.Reads = append(s.Reads, d.name(slot))
	}
	for _, slot := range writes {
		s.Writes = append(s.Writes, d.name(slot))
	}
	s.Work, s.Bytes = d.work(dispatch)
	return s
}

// work counts a dispatch, and adds it to the program's totals and notes.
func (d *describer) work(dispatch *layout.Dispatch) (w *Work, bytes *int64) {
	count := d.counter.Dispatch(dispatch)
	w = &Work{Operations: whole(count.Operations), Launches: whole(count.Launches), AtMost: count.AtMost, Guessed: count.Guessed}
	kernel := &d.unit.Plan.Kernels[dispatch.Index]
	if at := typicalVariant(kernel, &d.env); at >= 0 {
		variant := &kernel.Variants[at]
		w.Variant, w.Workgroups, w.Invocations = d.unit.Kernels[dispatch.Index].Variants[at].Name, max(variant.Groups.Eval(&d.env), 0), variant.Invocations.Eval(&d.env)
	}
	d.moved += count.Bytes()
	d.run.operations += count.Launches * count.Operations
	d.run.bytes += count.Launches * count.Bytes()
	d.run.launches += count.Launches
	d.run.workgroups += count.Launches * float64(w.Workgroups)
	d.program.Guessed = d.program.Guessed || count.Guessed
	d.noteGrowth(dispatch, count)
	d.noteRecomputed(dispatch, count)
	return w, new(whole(count.Bytes()))
}

// shared returns the expressions of data that a nest computes once for several users.
func shared(nest *fuse.Nest, aliases map[*ir.Expr]*ir.Expr) []string {
	users := map[*ir.Expr]int{}
	var order []*ir.Expr
	count := func(exprs []*ir.Expr) {
		for _, e := range exprs {
			if users[e]++; users[e] == 2 && e.Has&ir.HasLoad != 0 && e.Op != ir.OpLoop {
				order = append(order, e)
			}
		}
	}
	count(nest.Exprs())
	ir.Walk(func(e *ir.Expr) bool { count(e.Args); return true }, nest.Exprs()...)
	// Operands are older than their users, so each name is explained before it is used.
	slices.SortFunc(order, func(a, b *ir.Expr) int { return a.ID - b.ID })
	texts := make([]string, len(order))
	for i, e := range order {
		p, name := ir.Printer{Aliases: aliases}, ""
		if load := aliases[e]; load != nil {
			name = p.Expr(load) + " = "
		}
		texts[i] = ir.Shorten(name + p.Expr(e))
	}
	return texts
}
