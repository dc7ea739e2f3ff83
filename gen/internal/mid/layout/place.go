package layout

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/arena"
	"github.com/kiln/kiln/runtime/plan"
)

// searchSteps keeps the planner's search to about 20 ms.
const searchSteps = 20_000_000

// Place gives each temp an offset for the given sizes, and records the order that keeps temps apart at any others.
// Without alias, no two share bytes. It returns the arena's size and the most bytes live at once.
func (p *Program) Place(bytes func(Slot) int64, alias bool) (size, live int64, err error) {
	buffers := make([]arena.Buffer, len(p.Temps))
	for i, temp := range p.Temps {
		if !alias {
			temp.First, temp.Last = 0, 1
		}
		temp.Bytes = max(bytes(temp.Slot), 1)
		buffers[i] = arena.Buffer{Lower: temp.First, Upper: temp.Last, Size: temp.Bytes}
	}
	placed, err := arena.Plan(buffers, arena.Options{Alignment: plan.Alignment, Steps: searchSteps})
	if err != nil {
		return 0, 0, err
	}
	for i, temp := range p.Temps {
		temp.Offset = placed.Offsets[i]
	}
	slices.SortStableFunc(p.Temps, func(a, b *Temp) int { return cmp.Compare(a.Offset, b.Offset) })
	// top has the highest temp so far in each stage; lying above those is lying above all that are live with them.
	top := map[int]*Temp{}
	for _, temp := range p.Temps {
		for stage := temp.First; stage < temp.Last; stage++ {
			if below := top[stage]; below != nil && !slices.Contains(temp.Above, below) {
				temp.Above = append(temp.Above, below)
			}
			top[stage] = temp
		}
	}
	return placed.Size, placed.LowerBound, nil
}
