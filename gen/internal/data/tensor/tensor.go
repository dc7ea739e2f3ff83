// Package tensor holds the data of a run whose types are known only from its spec.
//
// A single value is a uint64 of bits, as in ir.Expr.Bits: those of its value type, zero-extended.
package tensor

import (
	"encoding/binary"
	"math"

	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

// A Tensor is a row-major array, or a csr matrix.
type Tensor struct {
	Type  plan.Type
	Shape []int
	// Data has the elements as a buffer stores them, little-endian. For a csr matrix, those are its entries.
	Data []byte
	// Ptr is nil unless this is a csr matrix.
	Ptr, Col []int32
}

// Inputs is all that a run starts from.
type Inputs struct {
	// Dims has the dynamic dims that are not hidden, in the spec's order.
	Dims []int
	// Params has every param, in the spec's order.
	Params []uint64
	// Buffers has the first contents of buffers, by name. Those left out are zero.
	Buffers map[string]*Tensor
}

// Outputs has the out and state buffers after a run, in the spec's order.
type Outputs []Named

// Named is a buffer's name and contents.
type Named struct {
	Name string
	*Tensor
}

// Get returns the buffer with the given name, or nil.
func (o Outputs) Get(name string) *Tensor {
	for _, named := range o {
		if named.Name == name {
			return named.Tensor
		}
	}
	return nil
}

// New returns a tensor of zeros.
func New(typ plan.Type, shape ...int) *Tensor {
	return &Tensor{Type: typ, Shape: shape, Data: make([]byte, typ.Bytes(int64(Count(shape))))}
}

// Of returns a vector of values.
func Of(typ plan.Type, values []uint64) *Tensor {
	t := New(typ, len(values))
	for i, v := range values {
		t.Set(i, v)
	}
	return t
}

// Count returns the number of elements of a shape, or math.MaxInt if there are more.
func Count(shape []int) int {
	count := 1
	for _, extent := range shape {
		if extent > 0 && count > math.MaxInt/extent {
			count = math.MaxInt
		} else {
			count *= extent
		}
	}
	return count
}

// Len returns the number of stored elements.
func (t *Tensor) Len() int { return len(t.Data) / t.Type.Size() * t.Type.Block() }

// IsSparse reports whether t is a csr matrix.
func (t *Tensor) IsSparse() bool { return t.Ptr != nil }

// ValidateSparse reports the first way in which a csr matrix is malformed.
func (t *Tensor) ValidateSparse() error {
	return sparse.CSR[struct{}]{Rows: t.Shape[0], Cols: t.Shape[1], Ptr: t.Ptr, Col: t.Col, Values: make([]struct{}, t.Len())}.Validate()
}

// At returns element i as its value type.
func (t *Tensor) At(i int) uint64 {
	if n := t.Type.Block(); n > 1 {
		return uint64(math.Float32bits(dequantise(t.Type, t.Data[i/n*t.Type.Size():], i%n)))
	}
	switch t.Type.Size() {
	case 1:
		return Widen(t.Type, uint64(t.Data[i]))
	case 2:
		return Widen(t.Type, uint64(binary.LittleEndian.Uint16(t.Data[2*i:])))
	case 4:
		return uint64(binary.LittleEndian.Uint32(t.Data[4*i:]))
	}
	return binary.LittleEndian.Uint64(t.Data[8*i:])
}

// Set stores a value of t's value type in element i, wrapping or rounding it to fit. The type must not be quantised.
func (t *Tensor) Set(i int, value uint64) {
	switch t.Type.Size() {
	case 1:
		t.Data[i] = byte(value)
	case 2:
		binary.LittleEndian.PutUint16(t.Data[2*i:], uint16(Narrow(t.Type, value)))
	case 4:
		binary.LittleEndian.PutUint32(t.Data[4*i:], uint32(value))
	default:
		binary.LittleEndian.PutUint64(t.Data[8*i:], value)
	}
}

// Narrow returns the bits with which typ stores a value.
func Narrow(typ plan.Type, value uint64) uint64 {
	switch typ {
	case plan.F16:
		return uint64(half.NewF16(math.Float32frombits(uint32(value))))
	case plan.BF16:
		return uint64(half.NewBF16(math.Float32frombits(uint32(value))))
	}
	return value & (math.MaxUint64 >> (64 - 8*typ.Size()))
}

// Widen returns the value that the stored bits of typ are read as.
func Widen(typ plan.Type, stored uint64) uint64 {
	switch typ {
	case plan.I8:
		return uint64(uint32(int8(stored)))
	case plan.I16:
		return uint64(uint32(int16(stored)))
	case plan.F16:
		return uint64(math.Float32bits(half.F16(stored).Float32()))
	case plan.BF16:
		return uint64(math.Float32bits(half.BF16(stored).Float32()))
	}
	return stored
}

// Float returns a value of the float type typ.
func Float(typ plan.Type, value uint64) float64 {
	if typ == plan.F64 {
		return math.Float64frombits(value)
	}
	return float64(math.Float32frombits(uint32(value)))
}

// FromFloat returns the value of the float type typ that is nearest to x.
func FromFloat(typ plan.Type, x float64) uint64 {
	switch typ {
	case plan.F64:
		return math.Float64bits(x)
	case plan.F16:
		return Widen(typ, uint64(half.NewF16(x)))
	case plan.BF16:
		return Widen(typ, uint64(half.NewBF16(x)))
	}
	return uint64(math.Float32bits(float32(x)))
}

// Int returns a value of the integer type typ. A u64 past 2^63 comes back negative.
func Int(typ plan.Type, value uint64) int64 {
	if typ.Value() == plan.I32 {
		return int64(int32(value))
	}
	return int64(value)
}

// FromInt returns v wrapped to the integer type typ.
func FromInt(typ plan.Type, v int64) uint64 { return Widen(typ, Narrow(typ, uint64(v))) }
