package glsl

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A scalar says how GLSL spells things of one type. Its exported methods serve the templates.
type scalar struct{ typ ir.Type }

// spellings has each value type's name, and its vectors' without their length.
var spellings = map[ir.Type]struct{ scalar, vector string }{
	plan.Bool: {"bool", "bvec"},
	plan.I32:  {"int", "ivec"},
	plan.U32:  {"uint", "uvec"},
	plan.I64:  {"int64_t", "i64vec"},
	plan.U64:  {"uint64_t", "u64vec"},
	plan.F32:  {"float", "vec"},
	plan.F64:  {"double", "dvec"},
}

// N is the type's name in a spec, T its value type's in GLSL, and V the stem of its vectors'.
func (s scalar) N() string { return s.typ.String() }
func (s scalar) T() string { return spellings[s.typ.Value()].scalar }
func (s scalar) V() string { return spellings[s.typ.Value()].vector }

// U is the unsigned type of the value's width.
func (s scalar) U() string { return s.unsigned().T() }

func (s scalar) unsigned() scalar {
	if s.Wide() {
		return scalar{plan.U64}
	}
	return scalar{plan.U32}
}

func (s scalar) Wide() bool      { return s.typ.Size() == 8 }
func (s scalar) Signed() bool    { return s.typ.IsSigned() }
func (s scalar) Bits() int       { return max(s.StoredBits(), 32) }
func (s scalar) StoredBits() int { return 8 * s.typ.Size() }
func (s scalar) Inf() string     { return s.Literal(math.Inf(1)) }
func (s scalar) NaN() string     { return s.Literal(math.NaN()) }

// LF is the suffix of a float literal.
func (s scalar) LF() string {
	if s.Wide() {
		return "lf"
	}
	return ""
}

// Floor is an integer type's least value, and Ceiling is one past its greatest. Both are exact as floats.
func (s scalar) Floor() float64 { return s.Ceiling() - math.Ldexp(1, s.StoredBits()) }
func (s scalar) Ceiling() float64 {
	if s.Signed() {
		return math.Ldexp(1, s.StoredBits()-1)
	}
	return math.Ldexp(1, s.StoredBits())
}

// Greatest is an integer type's greatest value.
func (s scalar) Greatest() string {
	bits := uint64(math.MaxUint64) >> (64 - s.StoredBits())
	if s.Signed() {
		bits >>= 1
	}
	return s.constant(bits)
}

// Literal is v, rounded to a float type.
func (s scalar) Literal(v float64) string {
	if s.Wide() {
		return s.constant(math.Float64bits(v))
	}
	return s.constant(uint64(math.Float32bits(float32(v))))
}

// constant spells the value that has the given bits, exactly. It may start with a minus sign.
func (s scalar) constant(bits uint64) string {
	switch s.typ.Value() {
	case plan.Bool:
		return strconv.FormatBool(bits != 0)
	case plan.I32:
		if int32(bits) == math.MinInt32 {
			return "int(0x80000000u)"
		}
		return strconv.Itoa(int(int32(bits)))
	case plan.I64:
		if int64(bits) == math.MinInt64 {
			return "int64_t(0x8000000000000000ul)"
		}
		return fmt.Sprintf("%dl", int64(bits))
	case plan.U32:
		return fmt.Sprintf("%du", bits)
	case plan.U64:
		return fmt.Sprintf("%dul", bits)
	case plan.F32:
		v := math.Float32frombits(uint32(bits))
		text := decimal(float64(v), 32)
		// glslang parses a double and rounds that.
		if parsed, _ := strconv.ParseFloat(text, 64); float32(parsed) == v && (bits == 0 || within(float64(v), 0x1p-126, math.MaxFloat32)) {
			return text
		}
		return fmt.Sprintf("uintBitsToFloat(0x%08Xu)", bits)
	}
	if v := math.Float64frombits(bits); bits == 0 || within(v, 1e-280, 1e280) {
		return decimal(v, 64) + "lf"
	}
	return fmt.Sprintf("packDouble2x32(uvec2(0x%Xu, 0x%08Xu))", uint32(bits), bits>>32)
}

func within(v, lo, hi float64) bool { return lo <= math.Abs(v) && math.Abs(v) <= hi }

func decimal(v float64, size int) string {
	text := strconv.FormatFloat(v, 'g', -1, size)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// ToBits is the value x as a U.
func (s scalar) ToBits(x string) string {
	switch s.typ.Value() {
	case plan.U32, plan.U64:
		return x
	case plan.F32:
		return "floatBitsToUint(" + x + ")"
	case plan.F64:
		return "doubleBitsToUint64(" + x + ")"
	}
	return s.U() + "(" + x + ")"
}

// FromBits undoes ToBits.
func (s scalar) FromBits(x string) string {
	switch s.typ.Value() {
	case plan.U32, plan.U64:
		return x
	case plan.F32:
		return "uintBitsToFloat(" + x + ")"
	case plan.F64:
		return "uint64BitsToDouble(" + x + ")"
	}
	return s.T() + "(" + x + ")"
}

// ToWords is the value x as a uint or a uvec2. Unlike ToBits, it needs no 64-bit integers for a double.
func (s scalar) ToWords(x string) string {
	switch {
	case s.typ == plan.F64:
		return "unpackDouble2x32(" + x + ")"
	case s.Wide():
		return "unpackUint2x32(" + s.ToBits(x) + ")"
	}
	return s.ToBits(x)
}

// FromWords undoes ToWords.
func (s scalar) FromWords(x string) string {
	switch {
	case s.typ == plan.F64:
		return "packDouble2x32(" + x + ")"
	case s.Wide():
		return s.FromBits("packUint2x32(" + x + ")")
	}
	return s.FromBits(x)
}

// unpack is the value of a packed type that starts at a bit of a word.
func (s scalar) unpack(word, offset string) string {
	if s.Signed() {
		return fmt.Sprintf("bitfieldExtract(int(%s), %s, %d)", word, offset, s.StoredBits())
	}
	return s.widen(fmt.Sprintf("bitfieldExtract(%s, %s, %d)", word, offset, s.StoredBits()))
}

// widen is the value of an unsigned or float packed type whose bits are a whole uint.
func (s scalar) widen(bits string) string {
	switch s.typ {
	case plan.F16:
		return "unpackHalf2x16(" + bits + ").x"
	case plan.BF16:
		return "uintBitsToFloat(" + bits + " << 16)"
	}
	return s.T() + "(" + bits + ")"
}
