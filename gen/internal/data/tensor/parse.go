package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/internal/number"
	"github.com/kiln/kiln/runtime/plan"
)

// Parse returns text as a value of typ. A float is rounded to fit; nothing else changes.
func Parse(typ plan.Type, text string) (uint64, error) {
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
		return FitFloat(typ, x)
	}
	v, err := number.Parse[int64](text)
	if err != nil {
		return 0, err
	}
	return FitInt(typ, v)
}

// FitFloat is FromFloat, but refuses a value that would round to an infinity.
func FitFloat(typ plan.Type, x float64) (uint64, error) {
	value := FromFloat(typ, x)
	if math.IsInf(Float(typ, value), 0) && !math.IsInf(x, 0) {
		return 0, number.OutOfRange(fmt.Sprint(x))
	}
	return value, nil
}

// FitInt is FromInt, but refuses a value that would wrap.
func FitInt(typ plan.Type, v int64) (uint64, error) {
	value := FromInt(typ, v)
	if Int(typ, value) != v || typ == plan.Bool && v > 1 {
		return 0, number.OutOfRange(fmt.Sprint(v))
	}
	return value, nil
}

// ParseExtent returns text as the length of an axis.
func ParseExtent(text string) (int, error) {
	extent, err := number.Parse[int32](text)
	if err != nil || extent < 0 {
		return 0, fmt.Errorf("found %s, want an extent from 0 to 2^31-1", number.Quote(text))
	}
	return int(extent), nil
}
