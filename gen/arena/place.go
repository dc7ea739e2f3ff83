package arena

import (
	"cmp"
	"math"
	"slices"
)

// maxPairs bounds the interference graphs that are built, since one can hold every pair of items.
const maxPairs = 8 << 20

// place returns the lowest of the greedy placements, or the first that reaches goal.
func (p *problem) place(goal int64) placement {
	var best placement
	reached := func(offsets placement) bool {
		if best == nil || p.height(offsets) < p.height(best) {
			best = offsets
		}
		return p.height(best) <= goal
	}
	if p.pairs <= maxPairs && reached(p.bestFit(bySize)) {
		return best
	}
	for _, by := range []order{byLength, byArea} {
		if reached(p.skyline(by)) {
			break
		}
	}
	return best
}

// bestFit puts each item in turn into the tightest gap between those placed before it, or on top of them.
func (p *problem) bestFit(by order) placement {
	type span struct{ from, to int64 }
	graph := p.interference()
	offsets, placed := make(placement, len(p.items)), make([]bool, len(p.items))
	var taken []span
	for _, i := range p.sorted(by) {
		taken = taken[:0]
		for _, j := range graph[i] {
			if placed[j] {
				taken = append(taken, span{offsets[j], offsets[j] + p.items[j].size})
			}
		}
		slices.SortFunc(taken, func(a, b span) int { return cmp.Compare(a.from, b.from) })
		top, tightest := int64(0), int64(math.MaxInt64)
		for _, s := range taken {
			if gap := s.from - top; gap >= p.items[i].size && gap < tightest {
				offsets[i], tightest = top, gap
			}
			top = max(top, s.to)
		}
		if tightest == math.MaxInt64 {
			offsets[i] = top
		}
		placed[i] = true
	}
	return offsets
}
