package loops

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortIsStable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The masks leave an odd and an even number of bytes that differ, and none.
	for _, mask := range []uint64{0, 7, 0xFF0000FF00, 1<<64 - 1} {
		for _, n := range []int{0, 1, 48, 49, 1000} {
			keys, tags := make([]uint64, n+1), make([]uint32, n+1)
			for i := range n {
				keys[i], tags[i] = random.Uint64()&mask, uint32(i)
			}
			before, want := slices.Clone(keys), slices.Clone(tags)
			slices.SortStableFunc(want[:n], func(a, b uint32) int { return cmp.Compare(before[a], before[b]) })
			Sort(int32(n), keys, tags, make([]uint64, n), make([]uint32, n))
			if !slices.Equal(tags, want) || !slices.EqualFunc(keys[:n], tags[:n], func(key uint64, tag uint32) bool { return key == before[tag] }) {
				t.Errorf("%d keys under the mask %#x: got the order %v, want %v", n, mask, tags, want)
			}
		}
	}
}
