package tune

import (
	"bytes"
	"math"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// differing returns the names of the buffers in which two runs disagree by more than the order of their sums explains.
func differing(got, want tensor.Outputs) (names []string) {
	for i, buffer := range want {
		if !agree(got[i].Tensor, buffer.Tensor) {
			names = append(names, buffer.Name)
		}
	}
	return names
}

func agree(got, want *tensor.Tensor) bool {
	if same := bytes.Equal(got.Data, want.Data); same || !want.Type.IsFloat() {
		return same
	}
	// Each run may be at the bound of docs/accuracy.md, or have rounded the other way when it stored.
	tolerance := map[plan.Type]float64{plan.BF16: 0x1p-6, plan.F16: 0x1p-9, plan.F32: 2e-4, plan.F64: 1e-9}[want.Type]
	// A sum that cancels errs by a share of its terms, for which the typical element stands in.
	typical := 0.0
	for i := range want.Len() {
		if y := math.Abs(tensor.Float(want.Type, want.At(i))); y <= math.MaxFloat64 {
			typical += y / float64(want.Len())
		}
	}
	for i := range want.Len() {
		x, y := tensor.Float(want.Type, got.At(i)), tensor.Float(want.Type, want.At(i))
		near := !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*(math.Abs(y)+typical)
		if !near && x != y && !(math.IsNaN(x) && math.IsNaN(y)) {
			return false
		}
	}
	return true
}
