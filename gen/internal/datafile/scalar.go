package datafile

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/tensor"
	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// parseScalar returns text as a value of typ. A float is rounded to fit; nothing else changes.
func parseScalar(typ plan.Type, text string) (uint64, error) {
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		if v, err := strconv.ParseUint(digits, 16, 64); err == nil {
			text = strconv.FormatUint(v, 10)
		}
	}
	switch typ {
	case plan.Bool:
		switch strings.ToLower(text) {
		case "true":
			return 1, nil
		case "false":
			return 0, nil
		}
		if v, err := number.Parse[uint64](text); err == nil && v <= 1 {
			return v, nil
		}
		return 0, fmt.Errorf("%s is neither true nor false", number.Quote(text))
	case plan.U64:
		return number.Parse[uint64](text)
	case plan.F32:
		x, err := number.Parse[float32](text)
		return uint64(math.Float32bits(x)), err
	case plan.F16, plan.BF16, plan.F64:
		x, err := number.Parse[float64](text)
		if err != nil {
			return 0, err
		}
		return fitFloat(typ, x)
	}
	v, err := number.Parse[int64](text)
	if err != nil {
		return 0, err
	}
	return fitInt(typ, v)
}

func fitFloat(typ plan.Type, x float64) (uint64, error) {
	value := tensor.FromFloat(typ, x)
	if math.IsInf(tensor.Float(typ, value), 0) && !math.IsInf(x, 0) {
		return 0, number.OutOfRange(fmt.Sprint(x))
	}
	return value, nil
}

func fitInt(typ plan.Type, v int64) (uint64, error) {
	value := tensor.FromInt(typ, v)
	if tensor.Int(typ, value) != v || typ == plan.Bool && v > 1 {
		return 0, number.OutOfRange(fmt.Sprint(v))
	}
	return value, nil
}

func parseExtent(text string) (int, error) {
	extent, err := number.Parse[int32](text)
	if err != nil || extent < 0 {
		return 0, fmt.Errorf("found %s, want an extent from 0 to 2^31-1", number.Quote(text))
	}
	return int(extent), nil
}

// isScalar reports whether text is a value of some type.
func isScalar(text string) bool {
	_, asFloat := parseScalar(plan.F64, text)
	_, asBool := parseScalar(plan.Bool, text)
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
