package arena

import (
	"cmp"
	"fmt"
	"slices"
)

// Check returns an error if two buffers that are live together share a byte in layout,
// or if one lies outside it or is not aligned. It uses none of the planner's code.
func Check(buffers []Buffer, layout Layout, alignment int64) error {
	offsets := layout.Offsets
	if len(offsets) != len(buffers) {
		return fmt.Errorf("arena: %d offsets for %d buffers", len(offsets), len(buffers))
	}
	type event struct{ time, starts, buffer int }
	var events []event
	for i, b := range buffers {
		switch {
		case b.Size <= 0 || b.Upper <= b.Lower:
			continue
		case offsets[i] < 0 || b.Size > layout.Size || offsets[i] > layout.Size-b.Size:
			return fmt.Errorf("arena: buffer %d, of %d bytes at %d, is outside the arena of %d", i, b.Size, offsets[i], layout.Size)
		case alignment > 1 && offsets[i]%alignment != 0:
			return fmt.Errorf("arena: buffer %d is at %d, not a multiple of %d", i, offsets[i], alignment)
		}
		events = append(events, event{b.Lower, 1, i}, event{b.Upper, 0, i})
	}
	slices.SortFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.time, b.time), a.starts-b.starts, a.buffer-b.buffer)
	})

	// The live buffers are disjoint and sorted by offset, so a new one can only hit its two neighbours.
	var live []int
	for _, e := range events {
		i := e.buffer
		at, _ := slices.BinarySearchFunc(live, offsets[i], func(j int, offset int64) int { return cmp.Compare(offsets[j], offset) })
		if e.starts == 0 {
			live = slices.Delete(live, at, at+1)
			continue
		}
		for _, j := range live[max(at-1, 0):min(at+1, len(live))] {
			if first := max(offsets[i], offsets[j]); first < min(offsets[i]+buffers[i].Size, offsets[j]+buffers[j].Size) {
				return fmt.Errorf("arena: buffers %d and %d share byte %d at time %d", j, i, first, e.time)
			}
		}
		live = slices.Insert(live, at, i)
	}
	return nil
}
