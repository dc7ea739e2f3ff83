// Package half has the two 16-bit floating-point types that a buffer can store.
//
// They are for storage only: convert to float32 to compute. Conversions round to nearest, ties to even,
// give an infinity past the largest finite value, and keep subnormals, signed zeros and NaN.
package half

import (
	"math"
	"strconv"
)

// F16 is the bits of an IEEE 754 binary16: a sign, 5 bits of exponent and 10 of fraction.
type F16 uint16

// BF16 is the bits of a bfloat16, the upper half of a float32.
type BF16 uint16

const (
	signBit = 1 << 31
	infBits = 0xFF << 23
	// rebias is the difference between the exponent biases of float32 and F16, in float32's position.
	rebias = (127 - 15) << 23
)

// NewF16 returns the F16 nearest to x.
func NewF16[T float32 | float64](x T) F16 {
	bits := roundToOdd(float64(x))
	sign, magnitude := F16(bits&signBit>>16), bits&^signBit
	switch {
	case magnitude > infBits:
		return sign | 0x7E00
	case magnitude >= (127+16)<<23:
		return sign | 0x7C00
	case magnitude < (127-14)<<23:
		// A subnormal counts units of 2^-24.
		return sign | F16(math.RoundToEven(float64(math.Float32frombits(magnitude))*0x1p24))
	}
	return sign | F16(shiftRounding(magnitude-rebias, 13))
}

// NewBF16 returns the BF16 nearest to x.
func NewBF16[T float32 | float64](x T) BF16 {
	bits := roundToOdd(float64(x))
	if bits&^signBit > infBits {
		return BF16(bits&signBit>>16) | 0x7FC0
	}
	return BF16(shiftRounding(bits, 16))
}

// Float32 returns h exactly.
func (h F16) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7FFF)
	switch {
	case magnitude >= 0x7C00:
		return math.Float32frombits(sign | infBits | magnitude<<13)
	case magnitude < 0x0400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + rebias))
}

// Float32 returns h exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

// String returns h's value in decimal.
func (h F16) String() string { return format(h.Float32()) }

// String returns h's value in decimal.
func (h BF16) String() string { return format(h.Float32()) }

func format(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }

// roundToOdd returns x as the bits of a float32 whose last bit is set if it is inexact.
// Rounding that again to fewer bits gives what rounding x once would.
func roundToOdd(x float64) uint32 {
	rounded := float64(float32(x))
	bits := math.Float32bits(float32(x))
	if rounded == x || math.IsNaN(x) {
		return bits
	}
	if math.Abs(rounded) > math.Abs(x) {
		bits--
	}
	return bits | 1
}

// shiftRounding returns bits >> n, rounded to nearest even. A carry out of the fraction raises the exponent, as it should.
func shiftRounding(bits uint32, n uint) uint32 {
	return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n
}
