package compat

import "testing"

// Operands and results are package variables, so that the compiler neither folds the work nor drops it.
var (
	extents = []int{224, FrozenBins, 224}
	cube    = FrozenCube{N: 224}

	keptCube  FrozenCube
	keptArray [3]int
	keptSlice []int
	keptError error
)

// The peers of these benchmarks do the same work on slices. Those of runtime/shape cover the shape of any rank.

func BenchmarkFixedRankFromSlice(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptCube, keptError = FrozenCubeOf(extents)
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			if e := extents; len(e) == 3 && e[0] >= 0 && e[1] == FrozenBins && e[2] == e[0] {
				keptSlice = []int{e[0], e[1], e[2]}
			}
		}
	})
}

func BenchmarkFixedRankStrides(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptArray = cube.Strides()
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			keptSlice = []int{extents[1] * extents[2], extents[2], 1}
		}
	})
}
