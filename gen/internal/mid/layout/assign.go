package layout

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

type assigner struct {
	*flow.Spec
	kernels map[*flow.Block][]*fuse.Kernel
	// alias allows a kernel to write over what it reads.
	alias   bool
	program *Program
	// moved has the slot of each variable that is away from its home.
	moved  map[*ir.Buffer]Slot
	around []*Loop
}

// Assign gives each stored value a slot. A variable that cannot be updated in place moves to a new slot, and
// comes back by a swap at the end of a pass or by a copy at the end of the program.
func Assign(p *fuse.Program, alias bool) *Program {
	a := &assigner{p.Spec, p.Kernels, alias, &Program{lasting: map[Slot]bool{}}, map[*ir.Buffer]Slot{}, nil}
	steps := a.items(p.Items)
	for _, home := range a.InOrder(maps.Keys(a.moved)) {
		if a.where(home) != home && home.Role != plan.Temp {
			steps = append(steps, &Copy{From: a.where(home), To: home})
		}
	}
	a.program.Steps = steps
	return a.program
}

// where returns the slot that a variable is in.
func (a *assigner) where(home *ir.Buffer) Slot {
	slot := home
	if moved := a.moved[home]; moved != nil {
		slot = moved
	}
	a.program.lasting[slot] = true
	return slot
}

func (a *assigner) whereAll(homes []*ir.Buffer) []Slot {
	slots := make([]Slot, len(homes))
	for i, home := range homes {
		slots[i] = a.where(home)
	}
	return slots
}

func (a *assigner) items(items []flow.Item) []Step {
	var steps []Step
	for _, item := range items {
		switch item := item.(type) {
		case *flow.Block:
			steps = append(steps, a.block(item)...)
		case *flow.Loop:
			steps = append(steps, a.loop(item))
		case *flow.Communicate:
			steps = append(steps, &Communicate{item.Comm, item.Text, a.whereAll(item.Reads), a.whereAll(item.Writes)})
		}
	}
	return steps
}

func (a *assigner) loop(source *flow.Loop) *Loop {
	loop := &Loop{Count: source.Count, Text: source.Text, Pass: source.Pass, Stops: source.Stops}
	if source.Test != nil {
		loop.Test = a.block(source.Test)
	}
	homes, outer := a.assignedIn(source), a.around
	starts := a.whereAll(homes)
	a.around = append(slices.Clip(outer), loop)
	loop.Body = a.items(source.Body)
	a.around = outer
	kept, ends := map[Slot]bool{}, a.whereAll(homes)
	closeLoop(loop, starts, ends)
	for _, rotation := range loop.Rotations {
		a.program.lasting[rotation.Spare] = true
	}
	for i, home := range homes {
		start, end := starts[i], ends[i]
		a.moved[home] = start
		outlives := source.After[home] || home.Role != plan.Temp
		kept[start], kept[end] = outlives, outlives
	}
	loop.Guarded = loop.Stops && harmless(loop.Body, kept)
	return loop
}

// assignedIn returns the variables that a loop's blocks assign, which are all that it can move.
func (a *assigner) assignedIn(loop *flow.Loop) []*ir.Buffer {
	homes := map[*ir.Buffer]bool{}
	for _, block := range flow.Blocks(loop.Body) {
		for _, exit := range block.Exits {
			homes[exit.Home] = true
		}
	}
	return a.InOrder(maps.Keys(homes))
}

// harmless reports whether steps leave the slots in kept alone once their kernels return at once.
func harmless(steps []Step, kept map[Slot]bool) bool {
	ok := true
	Each(steps, func(step Step) {
		switch step := step.(type) {
		case *Dispatch:
		case *Loop:
			ok = ok && !step.Stops && len(step.Swaps)+len(step.Rotations) == 0
		case *Communicate:
			ok = false
		default:
			_, writes := step.touches()
			ok = ok && !kept[writes[0]]
		}
	})
	return ok
}

// A read is a nest's need for a value, at its stage. The base of an update is read too.
type read struct {
	stage int
	nest  *fuse.Nest
	base  bool
}

// A blockAssigner assigns the values of one block.
type blockAssigner struct {
	*assigner
	source *flow.Block
	reads  map[*ir.Buffer][]read
	slots  map[*ir.Buffer]Slot
	// occupant has the latest value in each slot.
	occupant map[Slot]*ir.Buffer
	// destination has the home of each exit, and of the values that updates turn into it.
	destination map[*ir.Buffer]*ir.Buffer
	// saved has a copy of the slice that is still to be read of each version of a stack that has been written over.
	saved map[*ir.Buffer]Slot
	// before has the fills and copies that precede the stage in hand.
	before []Step
}

func (a *assigner) block(source *flow.Block) []Step {
	b := &blockAssigner{a, source, map[*ir.Buffer][]read{}, map[*ir.Buffer]Slot{}, map[Slot]*ir.Buffer{}, map[*ir.Buffer]*ir.Buffer{}, map[*ir.Buffer]Slot{}, nil}
	kernels := a.kernels[source]
	b.survey(kernels)
	var fills, steps, stage []Step
	for i, kernel := range kernels {
		if len(stage) == 0 {
			b.saveSlices(kernels[i:], kernel.Stage)
		}
		stage = append(stage, b.dispatch(kernel))
		if i+1 == len(kernels) || kernels[i+1].Stage != kernel.Stage {
			steps, stage, b.before = append(append(steps, b.before...), stage...), nil, nil
		}
	}
	for _, exit := range source.Exits {
		if source.Def(exit.Value) == nil {
			b.slots[exit.Value] = a.where(exit.Value)
		}
	}
	for _, exit := range source.Exits {
		if word, ok := source.Def(exit.Value).Fill(); ok {
			fill := &Fill{a.where(exit.Home), word}
			if len(b.reads[exit.Home]) == 0 {
				fills = append(fills, fill)
			} else {
				steps = append(steps, fill)
			}
			continue
		}
		a.moved[exit.Home] = b.slots[exit.Value]
		a.where(exit.Home)
	}
	slices.Reverse(fills)
	return append(fills, steps...)
}

func (b *blockAssigner) survey(kernels []*fuse.Kernel) {
	for _, kernel := range kernels {
		for _, nest := range kernel.Nests {
			for _, value := range nest.Reads() {
				b.reads[value] = append(b.reads[value], read{kernel.Stage, nest, false})
			}
			for _, member := range nest.Members {
				for _, base := range member.Bases() {
					b.reads[base] = append(b.reads[base], read{kernel.Stage, nest, true})
				}
			}
		}
	}
	for _, exit := range b.source.Exits {
		b.occupant[b.where(exit.Home)] = exit.Home
		if b.source.Def(exit.Value) == nil {
			// The old value lives on in another variable.
			b.reads[exit.Value] = append(b.reads[exit.Value], read{math.MaxInt, nil, true})
		}
		for value := exit.Value; b.source.Def(value) != nil; value = b.source.Def(value).BaseOf(value) {
			b.destination[value] = b.vacated(exit.Home)
		}
	}
}

// vacated returns the variable whose slot is free for home's new value: the last of those to which it hands its old one down, or itself.
func (b *blockAssigner) vacated(home *ir.Buffer) *ir.Buffer {
	if at := slices.IndexFunc(b.source.Exits, func(e flow.Exit) bool { return e.Value == home }); at >= 0 {
		return b.vacated(b.source.Exits[at].Home)
	}
	return home
}

func (b *blockAssigner) dispatch(kernel *fuse.Kernel) Step {
	d := &Dispatch{Kernel: kernel, Slots: map[*ir.Buffer]Slot{}, Slices: map[*ir.Buffer][]*Slice{}, Around: b.around}
	for _, nest := range kernel.Nests {
		for _, value := range nest.Reads() {
			d.Slots[value] = cmp.Or(b.saved[value], b.slotOf(value, kernel.Stage))
		}
		for _, member := range nest.Members {
			for _, value := range member.Results() {
				if !nest.Internal[value] {
					d.Slots[value] = b.slotOf(value, kernel.Stage, writer{nest, member, member.BaseOf(value)})
				}
			}
		}
	}
	b.addResiduals(d)
	b.addSlices(d)
	return d
}

// addResiduals gives each target of the dispatch's compensated updates a residual, which starts at zero.
func (b *blockAssigner) addResiduals(d *Dispatch) {
	var targets []Slot
	updates := map[Slot][]*flow.Node{}
	for _, nest := range d.Nests {
		for _, member := range nest.Members {
			if member.Kind != flow.Update {
				continue
			}
			target := d.Slots[member.Out]
			updates[target] = append(updates[target], member)
			if member.Compensated && !slices.Contains(targets, target) {
				targets = append(targets, target)
			}
		}
	}
	d.Residuals = map[Slot]Slot{}
	for _, target := range targets {
		d.Residuals[target] = b.Residual(updates[target])
		b.before = append(b.before, &Fill{d.Residuals[target], 0})
	}
}

// A writer is a member, its nest, and the base of the result in hand.
type writer struct {
	nest   *fuse.Nest
	member *flow.Node
	base   *ir.Buffer
}

// slotOf returns a value's slot, choosing one if stage is the first to need it.
func (b *blockAssigner) slotOf(value *ir.Buffer, stage int, by ...writer) Slot {
	def := b.source.Def(value)
	if def == nil {
		return b.where(value)
	}
	if b.slots[value] == nil {
		w := writer{member: def, base: def.BaseOf(value)}
		if len(by) > 0 {
			w = by[0]
		}
		slot := b.choose(value, stage, w)
		b.slots[value], b.occupant[slot] = slot, value
		if word, fills := def.Fill(); fills && w.nest == nil {
			b.before = append(b.before, &Fill{slot, word})
		} else if def.Transfer {
			b.before = append(b.before, &Copy{From: def.Value.Buffer, To: slot})
		}
	}
	return b.slots[value]
}

func (b *blockAssigner) choose(value *ir.Buffer, stage int, w writer) Slot {
	var from Slot
	if base := w.base; base != nil {
		if from = b.slotOf(base, stage); b.yields(base, stage, w) {
			return from
		}
	}
	slot := value
	if home := b.destination[value]; home != nil && b.where(home) != from && b.yields(b.occupant[b.where(home)], stage, w) {
		slot = b.where(home)
	} else if dying := b.dyingInput(value, stage, w); dying != nil {
		slot = dying
	}
	if from != nil {
		b.before = append(b.before, &Copy{From: from, To: slot})
	}
	return slot
}

// dyingInput returns the slot of a temp that the writer is the last to read, and may write over.
func (b *blockAssigner) dyingInput(value *ir.Buffer, stage int, w writer) Slot {
	if w.nest == nil || w.member.Kind != flow.Define || !b.alias {
		return nil
	}
	for _, input := range w.nest.Reads() {
		slot := b.slots[input]
		if slot != nil && b.occupant[slot] == input && b.destination[input] == nil && !b.program.lasting[slot] &&
			input.Type == value.Type && slices.Equal(input.Shape, value.Shape) && b.yields(input, stage, w) {
			return slot
		}
	}
	return nil
}

// yields reports whether a writer at stage may take the slot of old.
func (b *blockAssigner) yields(old *ir.Buffer, stage int, w writer) bool {
	return !slices.ContainsFunc(b.reads[old], func(r read) bool {
		switch {
		case r.stage < stage || r.base && old == w.base:
			return false
		case r.base || r.nest != w.nest || !b.alias && w.member.Kind != flow.Update:
			return true
		}
		return w.base != nil && w.base != old || !inPlace(b.Spec, w.nest, w.member, old)
	})
}
