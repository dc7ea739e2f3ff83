package computetest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

// tolerances has the relative error allowed for each float type. The two sides order their sums differently,
// and a loop can magnify that.
var tolerances = map[plan.Type]float64{plan.F16: 4e-3, plan.BF16: 2e-2, plan.F32: 1e-3, plan.F64: 1e-10}

// cancelled is the error that f64 terms of the inputs' size, about 1, leave in a far smaller result such as a residual.
// Such a result is still held to the tolerance of f32.
const cancelled = 1e-11

// tolerance returns the relative error allowed in a buffer of p.
func (o Options) tolerance(p *plan.Plan, b plan.Buffer) float64 {
	if b.Type != plan.F64 {
		return tolerances[b.Type]
	}
	if precision, ok := o.Precision[b.Name]; ok {
		return tolerances[precision]
	}
	isNarrow := func(typ plan.Type) bool { return typ.Value() == plan.F32 }
	if slices.ContainsFunc(p.Buffers, func(b plan.Buffer) bool { return isNarrow(b.Type) }) ||
		slices.ContainsFunc(p.Params, func(p plan.Param) bool { return isNarrow(p.Type) }) {
		return tolerances[plan.F32]
	}
	return tolerances[plan.F64]
}

// differ describes the first element in which two arrays disagree. A float's error is measured against the larger
// of its size and the array's mean size, since a sum that cancels keeps the error of its terms.
func differ(typ plan.Type, tolerance float64, a, b []byte) error {
	size := typ.Size()
	var mean float64
	for i := range len(b) / size {
		if y := math.Abs(number(typ, b[i*size:])); y <= math.MaxFloat64 {
			mean += y / float64(len(b)/size)
		}
	}
	for i := range len(b) / size {
		x, y := a[i*size:][:size], b[i*size:][:size]
		if !bytes.Equal(x, y) && !(typ.IsFloat() && near(number(typ, x), number(typ, y), tolerance, mean)) {
			return fmt.Errorf("element %d is %v and %v (bytes %x and %x)", i, number(typ, x), number(typ, y), x, y)
		}
	}
	return nil
}

func near(x, y, tolerance, mean float64) bool {
	if math.IsNaN(y) || math.IsInf(y, 0) {
		return x == y || math.IsNaN(x) && math.IsNaN(y)
	}
	size := max(math.Abs(y), mean)
	return math.Abs(x-y) <= max(tolerance*size, min(cancelled, tolerances[plan.F32]*size))
}

// number returns the first element of data.
func number(typ plan.Type, data []byte) float64 {
	var word [8]byte
	copy(word[:], data[:typ.Size()])
	bits, unused := binary.LittleEndian.Uint64(word[:]), 64-8*typ.Size()
	switch {
	case typ == plan.F16:
		return float64(half.F16(bits).Float32())
	case typ == plan.BF16:
		return float64(half.BF16(bits).Float32())
	case typ == plan.F32:
		return float64(math.Float32frombits(uint32(bits)))
	case typ == plan.F64:
		return math.Float64frombits(bits)
	case typ.IsSigned():
		return float64(int64(bits) << unused >> unused)
	}
	return float64(bits)
}
