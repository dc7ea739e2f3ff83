package loops

import (
	"math"
	"math/bits"
	"unsafe"
)

// Div returns a / b, or 0 if b is 0.
func Div[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a / b
}

// Rem returns a % b, or 0 if b is 0.
func Rem[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a % b
}

// Mod returns the remainder of floored division, which has the sign of b. It is 0 if b is 0.
func Mod[T Integer](a, b T) T {
	r := Rem(a, b)
	if r != 0 && r^b < 0 {
		return r + b
	}
	return r
}

// FloatMod is [Mod] for floats. It is NaN if b is 0.
func FloatMod(a, b float64) float64 {
	r := math.Mod(a, b)
	switch {
	case r == 0:
		return math.Copysign(0, b)
	case (r < 0) != (b < 0):
		return r + b
	}
	return r
}

// Sign returns 1 or -1, or x itself if it is a zero or NaN.
func Sign[T Number](x T) T {
	one := T(1)
	switch {
	case x > 0:
		return one
	case x < 0:
		return -one
	}
	return x
}

// Mulhi returns the upper half of the double-width product of a and b.
func Mulhi[T Integer](a, b T) T {
	if unsafe.Sizeof(a) == 4 {
		return T(uint64(a) * uint64(b) >> 32)
	}
	hi, _ := bits.Mul64(uint64(a), uint64(b))
	return T(hi) - Select(a < 0, b, 0) - Select(b < 0, a, 0)
}

// Saturate truncates x and brings it between least and greatest. NaN gives 0.
func Saturate[T Integer](x float64, least, greatest T) T {
	switch {
	case x >= float64(greatest):
		return greatest
	case x > float64(least):
		return T(x)
	case x <= float64(least):
		return least
	}
	return 0
}

// Odd returns x with its bits past the 53rd folded into that one, so that rounding the result
// to a shorter float is the same as rounding x.
func Odd[T int64 | uint64](x T) float64 {
	extra := max(bits.Len64(uint64(max(x, Select(x < 0, -x, 0))))-53, 0)
	if kept := x >> extra; kept<<extra != x {
		x = (kept | 1) << extra
	}
	return float64(x)
}
