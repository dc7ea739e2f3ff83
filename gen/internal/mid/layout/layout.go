// Package layout gives every stored value its bytes, and puts barriers between the steps that touch the same ones.
//
//	repeat { u' = stencil(u) }    becomes    repeat { dispatch(u -> spare); barrier; swap(u, spare) }
//
// Assign chooses slots, Order adds barriers and counts lifetimes in the stages between them, Serialize
// delays steps to lower the peak, and Place fills the arena.
package layout

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
)

// A Slot is a place in memory that values occupy in turn. It is named by the first: a home, or a temp.
type Slot = *ir.Buffer

// A Step is a *Dispatch, *Fill, *Copy, *Barrier, *Loop or *Communicate.
type Step interface {
	// touches returns the slots that the step itself reads and writes.
	touches() (reads, writes []Slot)
}

// A Dispatch runs a kernel.
type Dispatch struct {
	*fuse.Kernel
	// Slots has the slot of each value that the kernel reads or writes.
	Slots map[*ir.Buffer]Slot
	// Residuals has, by their target's slot, that of the rounding errors of compensated updates.
	Residuals map[Slot]Slot
	// Slices has those that the kernel touches of each value in a stack, unless it must bind all of it.
	Slices map[*ir.Buffer][]*Slice
	slices []*Slice
	// Around has the enclosing loops, outermost first.
	Around []*Loop
	// Bindings and Written are filled in when the kernel is lowered, before Order.
	Bindings []Slot
	Written  []bool
	// Index is that of the lowered kernel in the plan.
	Index int
}

// A Fill sets every word of a slot.
type Fill struct {
	Slot Slot
	Word uint32
}

// A Copy copies one slot to another, or with Slice only that one of a stack.
type Copy struct {
	From, To Slot
	Slice    *ir.Expr
}

// A Barrier ends a stage.
type Barrier struct{}

// A Loop is plan.Loop over slots. Each swap is a Copy from the spare to the home.
type Loop struct {
	Count          *ir.Expr
	Text           string
	Pass           *ir.Pass
	Stops, Guarded bool
	Test, Body     []Step
	Swaps          []Copy
	Rotations      []Rotation
}

// Communicate is flow.Communicate over slots.
type Communicate flow.Communicate

func (d *Dispatch) touches() (reads, writes []Slot) {
	for i, slot := range d.Bindings {
		if d.Written[i] {
			writes = append(writes, d.Storage(slot))
		} else {
			reads = append(reads, d.Storage(slot))
		}
	}
	return reads, writes
}

func (f *Fill) touches() (reads, writes []Slot)        { return nil, []Slot{f.Slot} }
func (c *Copy) touches() (reads, writes []Slot)        { return []Slot{c.From}, []Slot{c.To} }
func (*Barrier) touches() (reads, writes []Slot)       { return nil, nil }
func (c *Communicate) touches() (reads, writes []Slot) { return c.Reads, c.Writes }

func (l *Loop) touches() (reads, writes []Slot) {
	for _, swap := range l.Swaps {
		writes = append(writes, swap.From, swap.To)
	}
	for _, rotation := range l.Rotations {
		writes = append(append(writes, rotation.Slots...), rotation.Spare)
	}
	return nil, writes
}

// A Program is the steps of one program.
type Program struct {
	Steps []Step
	// Temps has the slots in the arena, lowest first once they are placed.
	Temps []*Temp
	// ArenaBytes is the size of the arena, and LiveBytes the most that is live at once, at the sizes given to Place.
	ArenaBytes, LiveBytes int64
	// lasting has the slots that hold a variable from one block to another.
	lasting map[Slot]bool
	ordered bool
}

// Each calls visit for every step, a loop before its test and body.
func Each(steps []Step, visit func(Step)) {
	for _, step := range steps {
		visit(step)
		if loop, ok := step.(*Loop); ok {
			Each(loop.Test, visit)
			Each(loop.Body, visit)
		}
	}
}

// Dispatches returns the program's dispatches, a loop's once.
func (p *Program) Dispatches() []*Dispatch {
	var all []*Dispatch
	Each(p.Steps, func(step Step) {
		if d, ok := step.(*Dispatch); ok {
			all = append(all, d)
		}
	})
	return all
}
