package layout

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// A Rotation is plan.Rotation over slots.
type Rotation struct {
	Slots []Slot
	Spare Slot
}

// Plan returns the rotation with a number for each slot.
func (r Rotation) Plan(index func(Slot) int) plan.Rotation {
	rotation := plan.Rotation{Spare: index(r.Spare)}
	for _, slot := range r.Slots {
		rotation.Buffers = append(rotation.Buffers, index(slot))
	}
	return rotation
}

// closeLoop adds the swaps and rotations that bring the variables from the slots in which they end a pass to those in which they start one.
func closeLoop(loop *Loop, starts, ends []Slot) {
	done := map[Slot]bool{}
	// follow returns a slot, the one whose storage it takes, and so on.
	follow := func(slot Slot) (chain []Slot) {
		for !done[slot] {
			chain, done[slot] = append(chain, slot), true
			if at := slices.Index(starts, slot); at >= 0 {
				slot = ends[at]
			}
		}
		return chain
	}
	for _, start := range starts {
		if slices.Contains(ends, start) {
			continue
		}
		// No variable starts in the last slot of such a chain.
		if chain := follow(start); len(chain) == 2 {
			loop.Swaps = append(loop.Swaps, Copy{From: chain[1], To: chain[0]})
		} else {
			loop.Rotations = append(loop.Rotations, Rotation{chain, chain[len(chain)-1]})
		}
	}
	for _, start := range starts {
		cycle := follow(start)
		if len(cycle) < 2 {
			continue
		}
		spare := start
		if count, fixed := loop.Count.Int(); !fixed || count%int64(len(cycle)) != 0 {
			spare = flow.Temp(start.Name+".spare", start.Type, start.Shape)
		}
		loop.Rotations = append(loop.Rotations, Rotation{cycle, spare})
	}
}
