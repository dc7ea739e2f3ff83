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
)

var typeNames = [...]string{"invalid", "bool", "i8", "u8", "i16", "u16", "f16", "bf16", "i32", "u32", "i64", "u64", "f32", "f64"}

// String returns the type's name in a spec.
func (t Type) String() string {
	if int(t) >= len(typeNames) {
		return typeNames[0]
	}
	return typeNames[t]
}

// Size returns the bytes that one stored element takes.
func (t Type) Size() int {
	switch t {
	case Bool, I8, U8:
		return 1
	case I16, U16, F16, BF16:
		return 2
	case I64, U64, F64:
		return 8
	}
	return 4
}

// Value returns the type as which a stored element is read.
func (t Type) Value() Type {
	switch t {
	case I8, U8, I16, U16:
		return I32
	case F16, BF16:
		return F32
	}
	return t
}

// IsFloat reports whether t is a floating-point type.
func (t Type) IsFloat() bool { return t == F16 || t == BF16 || t == F32 || t == F64 }

// IsSigned reports whether t is a signed integer type.
func (t Type) IsSigned() bool { return t == I8 || t == I16 || t == I32 || t == I64 }

// IsUnsigned reports whether t is an unsigned integer type.
func (t Type) IsUnsigned() bool { return t == U8 || t == U16 || t == U32 || t == U64 }

// IsInteger reports whether t is an integer type.
func (t Type) IsInteger() bool { return t.IsSigned() || t.IsUnsigned() }
