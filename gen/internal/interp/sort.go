package interp

import (
	"cmp"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/gen/internal/ir"
)

// ascending returns the order of sorting: NaN is the largest value, and -0 equals 0.
func ascending(typ ir.Type) func(a, b uint64) int {
	switch {
	case typ.IsFloat():
		// cmp.Compare makes NaN the least, so it is given the negations, swapped.
		return func(a, b uint64) int { return cmp.Compare(-tensor.Float(typ, b), -tensor.Float(typ, a)) }
	case typ.IsSigned():
		return func(a, b uint64) int { return cmp.Compare(tensor.Int(typ, a), tensor.Int(typ, b)) }
	}
	return cmp.Compare[uint64]
}

// ranking returns the indexes of row in the given order of its elements, and among equals in their own.
func ranking(row []uint64, order func(a, b uint64) int) []uint64 {
	indexes := make([]uint64, len(row))
	for k := range indexes {
		indexes[k] = uint64(k)
	}
	slices.SortFunc(indexes, func(i, j uint64) int { return cmp.Or(order(row[i], row[j]), cmp.Compare(i, j)) })
	return indexes
}

func sortRow(typ ir.Type) rowFunc {
	order := ascending(typ)
	return func(operands, results [][]uint64) {
		for k, at := range ranking(operands[0], order) {
			results[0][k] = operands[0][at]
		}
	}
}

func argSortRow(typ ir.Type) rowFunc {
	order := ascending(typ)
	return func(operands, results [][]uint64) { copy(results[0], ranking(operands[0], order)) }
}

func topKRow(typ ir.Type) rowFunc {
	const noIndex = math.MaxUint32 // -1
	order := ascending(typ)
	lowest, _ := extremes(typ)
	return func(operands, results [][]uint64) {
		row, values, indexes := operands[0], results[0], results[1]
		best := ranking(row, func(a, b uint64) int { return order(b, a) })
		for k := range values {
			values[k], indexes[k] = lowest, noIndex
			if k < len(best) {
				values[k], indexes[k] = row[best[k]], best[k]
			}
		}
	}
}
