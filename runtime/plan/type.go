package plan

// A Type is the type of a buffer's elements or of a value.
type Type uint8

// The types. A stored Bool is one byte, 0 or 1.
const (
	Bool Type = iota + 1
	I8
	U8
	I16
	U16
	F16
	BF16
	I32
	U32
	I64
	U64
	F32
	F64

	// The quantised types store the last axis of an in buffer in the blocks of GGUF files.
	Q8_0
	Q4_0
	Q4_K
	Q6_K
)

var typeNames = [...]string{
	"invalid", "bool", "i8", "u8", "i16", "u16", "f16", "bf16", "i32", "u32", "i64", "u64", "f32", "f64", "q8_0", "q4_0", "q4_k", "q6_k",
}

// String returns the type's name in a spec.
func (t Type) String() string {
	if int(t) >= len(typeNames) {
		return typeNames[0]
	}
	return typeNames[t]
}

// Block returns the number of elements that are stored together. It is 1 unless t is quantised.
func (t Type) Block() int {
	switch t {
	case Q8_0, Q4_0:
		return 32
	case Q4_K, Q6_K:
		return 256
	}
	return 1
}

// Bytes returns the size of a number of stored elements, which is a multiple of Block.
func (t Type) Bytes(elements int64) int64 { return elements / int64(t.Block()) * int64(t.Size()) }

// Size returns the bytes that one stored element takes, or one block of a quantised type.
func (t Type) Size() int {
	switch t {
	case Bool, I8, U8:
		return 1
	case I16, U16, F16, BF16:
		return 2
	case I64, U64, F64:
		return 8
	case Q8_0:
		return 34
	case Q4_0:
		return 18
	case Q4_K:
		return 144
	case Q6_K:
		return 210
	}
	return 4
}

// Value returns the type as which a stored element is read.
func (t Type) Value() Type {
	switch t {
	case I8, U8, I16, U16:
		return I32
	case F16, BF16, Q8_0, Q4_0, Q4_K, Q6_K:
		return F32
	}
	return t
}

// IsQuantised reports whether t stores blocks of small integers with their scales.
func (t Type) IsQuantised() bool { return t.Block() > 1 }

// IsFloat reports whether t is a floating-point type. A quantised type is not, though its Value is.
func (t Type) IsFloat() bool { return t == F16 || t == BF16 || t == F32 || t == F64 }

// IsSigned reports whether t is a signed integer type.
func (t Type) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// IsUnsigned reports whether t is an unsigned integer type.
func (t Type) IsUnsigned() bool { return t == U8 || t == U16 || t == U32 || t == U64 }

// IsInteger reports whether t is an integer type.
func (t Type) IsInteger() bool { return t.IsSigned() || t.IsUnsigned() }
