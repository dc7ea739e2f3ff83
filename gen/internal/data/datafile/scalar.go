package datafile

import (
	"fmt"
	"math"
	"strconv"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// isScalar reports whether text is a value of some type.
func isScalar(text string) bool {
	_, asFloat := tensor.Parse(plan.F64, text)
	_, asBool := tensor.Parse(plan.Bool, text)
	return asFloat == nil || asBool == nil
}

// AppendScalar appends a value of typ as JSON. A float is written in full, so that readers that know only float64 get it exactly.
func AppendScalar(text []byte, typ plan.Type, value uint64) []byte {
	switch {
	case typ == plan.Bool:
		return strconv.AppendBool(text, value != 0)
	case typ == plan.U64:
		return strconv.AppendUint(text, value, 10)
	case typ.IsInteger():
		return strconv.AppendInt(text, tensor.Int(typ, value), 10)
	}
	x := tensor.Float(typ, value)
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strconv.AppendQuote(text, fmt.Sprint(x))
	case size >= 1e15 || size != 0 && size < 1e-6:
		return strconv.AppendFloat(text, x, 'e', -1, 64)
	}
	return strconv.AppendFloat(text, x, 'f', -1, 64)
}
