package specgen

import (
	"iter"
	"maps"
	"slices"
)

// Shrink returns the smallest case that it finds for which fails holds, in at most the given number of tries.
// Smaller cases may be invalid specs, or fault where c does not; fails must turn those down.
func (c *Case) Shrink(tries int, fails func(*Case) bool) *Case {
	for progress := true; progress; {
		progress = false
		for smaller := range c.draft.smaller() {
			candidate := smaller.render()
			if candidate.Source == c.Source && slices.Equal(candidate.Inputs.Dims, c.Inputs.Dims) {
				continue
			}
			if tries--; tries < 0 {
				return c
			}
			if fails(candidate) {
				c, progress = candidate, true
				break
			}
		}
	}
	return c
}

// smaller yields d with one step less, and then with one dim cut down.
func (d draft) smaller() iter.Seq[draft] {
	var drafts []draft
	for i, steps := range slices.Backward(d.programs) {
		for _, fewer := range withoutOne(steps) {
			next := d
			next.programs = slices.Clone(d.programs)
			if next.programs[i] = fewer; len(fewer) == 0 {
				next.programs = slices.Delete(next.programs, i, i+1)
			}
			if len(next.programs) > 0 {
				drafts = append(drafts, next)
			}
		}
	}
	for _, divisor := range []int{16, 2} {
		for _, dim := range d.dims {
			if size := d.sizes[dim] / divisor / max(dim.multiple, 1) * max(dim.multiple, 1); size > 1 {
				next := d
				next.sizes = maps.Clone(d.sizes)
				next.sizes[dim] = size
				drafts = append(drafts, next)
			}
		}
	}
	return slices.Values(drafts)
}

// withoutOne lists the ways to remove one step at any depth, or the loop around some.
func withoutOne(steps []step) [][]step {
	var ways [][]step
	for i, s := range slices.Backward(steps) {
		replaced := func(with ...step) []step { return slices.Concat(steps[:i], with, steps[i+1:]) }
		ways = append(ways, replaced())
		if s.stmts != nil {
			continue
		}
		ways = append(ways, replaced(s.body...))
		for _, body := range withoutOne(s.body) {
			if s.body = body; len(body) > 0 {
				ways = append(ways, replaced(s))
			}
		}
	}
	return ways
}
