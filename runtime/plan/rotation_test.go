package plan

import (
	"slices"
	"testing"
)

func TestRotationsEndWithEachValueInItsOwnStorage(t *testing.T) {
	for n := 2; n <= 6; n++ {
		// A spare of n is outside the rotation.
		for spare := 0; spare <= n; spare++ {
			for passes := range int64(2 * n) {
				own := []int{0, 1, 2, 3, 4, 5, 6}[:n+1]
				r, where, contents := Rotation{own[:n], spare}, slices.Clone(own), make([]int, n+1)
				for range passes {
					r.Rotate(where)
				}
				if want := int(passes) % n; where[0] != want {
					t.Fatalf("after %d passes of %v, the first buffer has storage %d, want %d", passes, r, where[0], want)
				}
				for buffer, storage := range where {
					contents[storage] = buffer
				}
				r.Restore(passes, func(buffer int) {
					contents[where[spare]] = contents[where[buffer]]
					where[buffer], where[spare] = where[spare], where[buffer]
				})
				if contents[spare] = spare; !slices.Equal(where, own) || !slices.Equal(contents, own) {
					t.Errorf("after %d passes of %v, the buffers have the storage %v, which holds %v", passes, r, where, contents)
				}
			}
		}
	}
}
