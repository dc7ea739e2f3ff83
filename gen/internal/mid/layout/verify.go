package layout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// Verify checks that each stored value has a slot that fits it. Once the program is ordered, no steps
// of one stage conflict, and once it is placed, no temps that are live together overlap.
func Verify(p *Program) error {
	for _, d := range p.Dispatches() {
		for _, nest := range d.Nests {
			for _, value := range slices.Concat(nest.Reads(), nest.Writes()) {
				if slot := d.Slots[value]; slot == nil || slot.Type != value.Type || !slices.Equal(slot.Shape, value.Shape) && !d.IsSaved(value) {
					return fmt.Errorf("kernel %s: %s has no slot of its type and shape", d.Name(), value.Name)
				}
			}
		}
	}
	if p.ordered {
		if err := errors.Join(verifyStages(p.Steps), verifyLifetimes(p)); err != nil {
			return err
		}
	}
	for i, a := range p.Temps {
		for _, b := range p.Temps[:i] {
			if p.ArenaBytes > 0 && a.First < b.Last && b.First < a.Last && a.Offset < b.Offset+b.Bytes && b.Offset < a.Offset+a.Bytes {
				return fmt.Errorf("the temps %s and %s overlap", a.Slot.Name, b.Slot.Name)
			}
		}
	}
	return nil
}

// verifyLifetimes checks that each temp in use has one, without which it would get no bytes of its own.
func verifyLifetimes(p *Program) (err error) {
	known := map[Slot]bool{}
	for _, temp := range p.Temps {
		known[temp.Slot] = true
	}
	Each(p.Steps, func(step Step) {
		for _, slot := range slices.Concat(step.touches()) {
			if slot.Role == plan.Temp && !known[slot] {
				err = fmt.Errorf("the temp %s has no lifetime", slot.Name)
			}
		}
	})
	return err
}

func verifyStages(steps []Step) error {
	// written says for each slot that the stage has touched whether it has changed it.
	written := map[Slot]bool{}
	for _, step := range steps {
		switch step := step.(type) {
		case *Barrier:
			clear(written)
			continue
		case *Loop:
			if err := errors.Join(verifyStages(step.Test), verifyStages(step.Body)); err != nil {
				return err
			}
			continue
		}
		reads, writes := step.touches()
		touched := slices.Concat(reads, writes)
		for _, slot := range touched {
			if changed, ok := written[slot]; changed || ok && slices.Contains(writes, slot) {
				return fmt.Errorf("no barrier parts two steps that need %s", slot.Name)
			}
		}
		for _, slot := range touched {
			written[slot] = slices.Contains(writes, slot)
		}
	}
	return nil
}
