package modelfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A Value is a Go type in which metadata can be read. An int takes integers of any width, and a float64 any number.
type Value interface {
	bool | int | float64 | string | []bool | []int | []float64 | []string
}

// Keys returns the keys of the metadata, sorted.
func (f *File) Keys() []string { return slices.Sorted(maps.Keys(f.metadata)) }

// Metadata returns the value of a key. The error for a missing key wraps ErrNotFound.
// In a .safetensors file every value is a string.
func Metadata[T Value](f *File, key string) (result T, err error) {
	v, ok := f.metadata[key]
	if !ok {
		return result, keyError(key, ErrNotFound)
	}
	switch to := any(&result).(type) {
	case *bool:
		*to, err = only(v, value.bools)
	case *int:
		*to, err = only(v, value.ints)
	case *float64:
		*to, err = only(v, value.floats)
	case *string:
		*to, err = only(v, value.texts)
	case *[]bool:
		*to, err = all(v, value.bools)
	case *[]int:
		*to, err = all(v, value.ints)
	case *[]float64:
		*to, err = all(v, value.floats)
	case *[]string:
		*to, err = all(v, value.texts)
	}
	if err == errOtherType {
		err = fmt.Errorf("found %v, want %T", v, result)
	}
	if err != nil {
		return result, keyError(key, err)
	}
	return result, nil
}

func keyError(key string, err error) error { return fmt.Errorf("metadata %s: %w", quote(key), err) }

var errOtherType = errors.New("another type")

func only[T any](v value, decode func(value) ([]T, error)) (item T, err error) {
	if v.list {
		return item, errOtherType
	}
	items, err := decode(v)
	if err != nil {
		return item, err
	}
	return items[0], nil
}

func all[T any](v value, decode func(value) ([]T, error)) ([]T, error) {
	if !v.list {
		return nil, errOtherType
	}
	return decode(v)
}

// A value is one item or a list of them, as GGUF encodes them. It is decoded only when it is asked for.
type value struct {
	typ   valueType
	list  bool
	count uint64
	data  []byte
}

// A valueType is the type of a value, by its number in a GGUF file.
type valueType uint32

const (
	uint8Value valueType = iota
	int8Value
	uint16Value
	int16Value
	uint32Value
	int32Value
	float32Value
	boolValue
	stringValue
	arrayValue
	uint64Value
	int64Value
	float64Value
)

// valueTypes has the name of each type, and the bytes of an item, or 0 if those vary.
var valueTypes = [...]struct {
	name string
	size uint64
}{
	{"uint8", 1}, {"int8", 1}, {"uint16", 2}, {"int16", 2}, {"uint32", 4}, {"int32", 4}, {"float32", 4},
	{"bool", 1}, {"string", 0}, {"array", 0}, {"uint64", 8}, {"int64", 8}, {"float64", 8},
}

func textValue(text string) value {
	return value{typ: stringValue, count: 1, data: append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)}
}

// String describes the type.
func (v value) String() string {
	if v.list {
		return fmt.Sprintf("[%d]%s", v.count, valueTypes[v.typ].name)
	}
	return valueTypes[v.typ].name
}

// items decodes each item in turn.
func items[T any](v value, next func(h *ggufHeader, size uint64) T) ([]T, error) {
	h, items := &ggufHeader{rest: v.data}, make([]T, v.count)
	for i := range items {
		items[i] = next(h, valueTypes[v.typ].size)
	}
	return items, h.err
}

func (v value) bools() ([]bool, error) {
	if v.typ != boolValue {
		return nil, errOtherType
	}
	return items(v, func(h *ggufHeader, size uint64) bool { return h.unsigned(size) != 0 })
}

func (v value) texts() ([]string, error) {
	if v.typ != stringValue {
		return nil, errOtherType
	}
	return items(v, func(h *ggufHeader, _ uint64) string { return string(h.take(h.uint64(), 1)) })
}

func (v value) isSigned() bool {
	return v.typ == int8Value || v.typ == int16Value || v.typ == int32Value || v.typ == int64Value
}

func (v value) isUnsigned() bool {
	return v.typ == uint8Value || v.typ == uint16Value || v.typ == uint32Value || v.typ == uint64Value
}

func (h *ggufHeader) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(h.unsigned(size)<<unused) >> unused
}

func (v value) ints() ([]int, error) {
	switch {
	case v.isSigned():
		return items(v, func(h *ggufHeader, size uint64) int { return toInt(h, h.signed(size)) })
	case v.isUnsigned():
		return items(v, func(h *ggufHeader, size uint64) int { return toInt(h, h.unsigned(size)) })
	}
	return nil, errOtherType
}

func toInt[T int64 | uint64](h *ggufHeader, n T) int {
	if T(int(n)) != n || (int(n) < 0) != (n < 0) {
		h.fail(fmt.Errorf("%d does not fit an int", n))
	}
	return int(n)
}

func (v value) floats() ([]float64, error) {
	switch {
	case v.isSigned():
		return items(v, func(h *ggufHeader, size uint64) float64 { return float64(h.signed(size)) })
	case v.isUnsigned():
		return items(v, func(h *ggufHeader, size uint64) float64 { return float64(h.unsigned(size)) })
	case v.typ == float32Value:
		return items(v, func(h *ggufHeader, _ uint64) float64 { return float64(math.Float32frombits(h.uint32())) })
	case v.typ == float64Value:
		return items(v, func(h *ggufHeader, _ uint64) float64 { return math.Float64frombits(h.uint64()) })
	}
	return nil, errOtherType
}
