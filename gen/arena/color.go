package arena

import (
	"cmp"
	"slices"
)

// Color returns the textbook layout, the baseline for [Plan]: it colors the interference graph greedily, highest
// degree first, and gives each color a slot as large as its largest buffer. Its cost grows with the pairs that interfere.
func Color(buffers []Buffer, alignment int64) (Layout, error) {
	p, err := newProblem(buffers, alignment)
	if err != nil {
		return Layout{}, err
	}
	graph, turn := p.interference(), p.sorted(bySize)
	slices.SortStableFunc(turn, func(a, b int32) int { return cmp.Compare(len(graph[b]), len(graph[a])) })

	// Color 0 means none yet. slots[c] is the size of color c's slot.
	colors, slots := make([]int, len(turn)), []int64{0}
	deniedTo := slices.Repeat([]int32{-1}, len(turn)+2)
	for _, i := range turn {
		for _, j := range graph[i] {
			deniedTo[colors[j]] = i
		}
		c := 1
		for deniedTo[c] == i {
			c++
		}
		if c == len(slots) {
			slots = append(slots, 0)
		}
		colors[i], slots[c] = c, max(slots[c], p.items[i].size)
	}

	ends := slots
	for c := 1; c < len(ends); c++ {
		ends[c] += ends[c-1]
	}
	offsets := make(placement, len(turn))
	for i, c := range colors {
		offsets[i] = ends[c-1]
	}
	return p.layout(offsets), nil
}
