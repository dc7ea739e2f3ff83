package shape

import (
	"slices"
	"testing"
)

// Operands and results are package variables, so that the compiler neither folds the work nor drops it.
var (
	extentsA, extentsB = []int{8, 1, 224, 224}, []int{3, 1, 224}
	shapeA, shapeB     = Must(extentsA...), Must(extentsB...)

	keptShape Shape
	keptArray [MaxRank]int
	keptSlice []int
	keptBool  bool
)

func BenchmarkBroadcast(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptShape, keptBool = shapeA.Broadcast(shapeB)
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			keptSlice, keptBool = heapBroadcast(extentsA, extentsB)
		}
	})
}

func BenchmarkCopyAndCompare(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptShape = shapeA
			keptBool = keptShape == shapeB
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			keptSlice = slices.Clone(extentsA)
			keptBool = slices.Equal(keptSlice, extentsB)
		}
	})
}

func BenchmarkFromSlice(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptShape, _ = Of(extentsA...)
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			keptBool = slices.ContainsFunc(extentsA, func(n int) bool { return uint(n) > MaxExtent })
			keptSlice = slices.Clone(extentsA)
		}
	})
}

func BenchmarkStrides(b *testing.B) {
	b.Run("value", func(b *testing.B) {
		for range b.N {
			keptArray = shapeA.Strides()
		}
	})
	b.Run("heap", func(b *testing.B) {
		for range b.N {
			keptSlice = heapStrides(extentsA)
		}
	})
}
