package layout

import (
	"fmt"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
)

// String lists the steps, and the temps once they have lifetimes.
func (p *Program) String() string {
	var text strings.Builder
	w := &dumper{text: &text, names: map[Slot]string{}, count: map[string]int{}}
	w.steps(p.Steps, "")
	for _, temp := range p.Temps {
		fmt.Fprintf(&text, "temp %s: stages %d to %d", w.name(temp.Slot), temp.First, temp.Last-1)
		if p.ArenaBytes > 0 {
			fmt.Fprintf(&text, ", %d bytes at %d", temp.Bytes, temp.Offset)
		}
		text.WriteString("\n")
	}
	return text.String()
}

type dumper struct {
	text *strings.Builder
	// names tells apart the slots of one variable, which count counts.
	names map[Slot]string
	count map[string]int
}

func (w *dumper) name(slot Slot) string {
	if w.names[slot] == "" {
		w.names[slot] = slot.Name
		if w.count[slot.Name]++; w.count[slot.Name] > 1 {
			w.names[slot] = fmt.Sprintf("%s#%d", slot.Name, w.count[slot.Name])
		}
	}
	return w.names[slot]
}

func (w *dumper) steps(steps []Step, indent string) {
	line := func(format string, args ...any) { fmt.Fprintf(w.text, indent+format+"\n", args...) }
	for _, step := range steps {
		switch step := step.(type) {
		case *Dispatch:
			var reads, writes []string
			for _, nest := range step.Nests {
				reads, writes = append(reads, w.slots(step, nest.Reads())...), append(writes, w.slots(step, nest.Writes())...)
			}
			line("kernel %s: (%s) -> (%s)", step.Name(), strings.Join(reads, ", "), strings.Join(writes, ", "))
		case *Fill:
			line("fill %s with %#x", w.name(step.Slot), step.Word)
		case *Copy:
			from := w.name(step.From)
			if step.Slice != nil {
				from += "[" + step.Slice.String() + "]"
			}
			line("copy %s to %s", from, w.name(step.To))
		case *Barrier:
			line("barrier")
		case *Communicate:
			line("communicate %s", step.Text)
		case *Loop:
			w.steps(step.Test, indent)
			line("repeat %s", step.Text)
			w.steps(step.Body, indent+"  ")
			for _, swap := range step.Swaps {
				line("  swap %s and %s", w.name(swap.To), w.name(swap.From))
			}
			for _, rotation := range step.Rotations {
				var names []string
				for _, slot := range rotation.Slots {
					names = append(names, w.name(slot))
				}
				line("  rotate %s", strings.Join(names, ", "))
			}
		}
	}
}

func (w *dumper) slots(d *Dispatch, values []*ir.Buffer) (names []string) {
	for _, value := range values {
		names = append(names, w.name(d.Slots[value]))
	}
	return names
}
