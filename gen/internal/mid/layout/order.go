package layout

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A Temp is a slot in the arena. It is live in the stages from First up to, not including, Last.
type Temp struct {
	Slot        Slot
	First, Last int
	// Offset and Bytes are at the dims given to Place.
	Offset, Bytes int64
	// Above has the temps that it must start after, whatever the dims.
	Above []*Temp
}

type orderer struct {
	program *Program
	stage   int
	// read and written have the slots that the open stage touches.
	read, written map[Slot]bool
	temps         map[Slot]*Temp
}

// Order puts a barrier before each step that conflicts with one since the last barrier, and finds each temp's lifetime.
// Lifetimes count stages, so reusing a temp's bytes adds no hazard. Barriers that are there already stay.
func (p *Program) Order() {
	o := &orderer{p, 0, map[Slot]bool{}, map[Slot]bool{}, map[Slot]*Temp{}}
	p.Temps, p.ordered = nil, true
	p.Steps = o.steps(p.Steps)
}

func (o *orderer) steps(steps []Step) []Step {
	var ordered []Step
	for _, step := range steps {
		reads, writes := step.touches()
		switch step := step.(type) {
		case *Barrier:
			ordered = o.barrier(ordered)
		case *Loop:
			ordered = append(o.barrier(ordered), step)
			o.loop(step)
		case *Communicate:
			ordered = append(o.barrier(ordered), step)
			o.touch(reads, writes)
			ordered = o.barrier(ordered)
		default:
			if slices.ContainsFunc(reads, func(slot Slot) bool { return o.written[slot] }) ||
				slices.ContainsFunc(writes, func(slot Slot) bool { return o.written[slot] || o.read[slot] }) {
				ordered = o.barrier(ordered)
			}
			ordered = append(ordered, step)
			o.touch(reads, writes)
		}
	}
	return ordered
}

// barrier ends the open stage, if it has a step.
func (o *orderer) barrier(steps []Step) []Step {
	if len(o.read)+len(o.written) == 0 {
		return steps
	}
	o.stage++
	clear(o.read)
	clear(o.written)
	return append(steps, &Barrier{})
}

func (o *orderer) touch(reads, writes []Slot) {
	for _, slot := range reads {
		o.read[slot] = true
		o.extend(slot, o.stage, o.stage+1)
	}
	for _, slot := range writes {
		o.written[slot] = true
		o.extend(slot, o.stage, o.stage+1)
	}
}

func (o *orderer) extend(slot Slot, first, last int) {
	if slot.Role != plan.Temp {
		return
	}
	temp := o.temps[slot]
	if temp == nil {
		temp = &Temp{Slot: slot, First: first}
		o.temps[slot], o.program.Temps = temp, append(o.program.Temps, temp)
	}
	temp.First, temp.Last = min(temp.First, first), max(temp.Last, last)
}

// loop orders a loop's steps. A variable that the loop touches is live in all of it, since the next pass may read it.
func (o *orderer) loop(loop *Loop) {
	first := o.stage
	loop.Test = o.barrier(o.steps(loop.Test))
	loop.Body = o.barrier(o.steps(loop.Body))
	Each([]Step{loop}, func(step Step) {
		reads, writes := step.touches()
		for _, slot := range slices.Concat(reads, writes) {
			if o.program.lasting[slot] {
				o.extend(slot, first, max(o.stage, first+1))
			}
		}
	})
}
