package plan

import "slices"

// A Rotation is values that a loop hands down, as in "before = u; u = after", by trading storage instead of copying.
// After each pass, each of Buffers takes the storage of the next, and the last that of the first.
type Rotation struct {
	Buffers []int
	// Spare holds nothing between passes. It may be one of Buffers. If their number divides the passes, it is never used.
	Spare int
}

// Rotate applies a pass to where, which has the storage of each buffer.
func (r Rotation) Rotate(where []int) {
	for i := 1; i < len(r.Buffers); i++ {
		a, b := r.Buffers[i-1], r.Buffers[i]
		where[a], where[b] = where[b], where[a]
	}
}

// Restore brings all buffers back to their own storage after a number of passes. It calls move for each step of
// that, which must copy the buffer to Spare, add a barrier, and have the two trade their storage.
func (r Rotation) Restore(passes int64, move func(buffer int)) {
	n := len(r.Buffers)
	shift := int(passes % int64(n))
	if shift == 0 {
		return
	}
	cycles, rest := n, shift
	for rest != 0 {
		cycles, rest = rest, cycles%rest
	}
	// The cycle that has the spare comes first, since the others go by way of its own storage.
	first := max(slices.Index(r.Buffers, r.Spare), 0)
	for cycle := range cycles {
		start := (first + cycle) % n
		for step := range n/cycles + 1 {
			if buffer := r.Buffers[(start+step*shift)%n]; buffer != r.Spare {
				move(buffer)
			}
		}
	}
}
