package half_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kiln/kiln/runtime/half"
)

func Example() {
	fmt.Println(half.NewF16(2049.0), half.NewF16(2051.0), half.NewF16(70000.0))
	fmt.Println(half.NewBF16(float32(3.14159)).Float32())
	// Output:
	// 2048 2052 +Inf
	// 3.140625
}

// A format is a 16-bit float described by its field widths, with the conversions under test.
type format struct {
	name               string
	fractionBits, bias int
	encode             func(float64) uint16
	decode             func(uint16) float32
}

var formats = []format{
	{"F16", 10, 15, func(x float64) uint16 { return uint16(half.NewF16(x)) }, func(b uint16) float32 { return half.F16(b).Float32() }},
	{"BF16", 7, 127, func(x float64) uint16 { return uint16(half.NewBF16(x)) }, func(b uint16) float32 { return half.BF16(b).Float32() }},
}

func (f format) infinity() uint16 { return uint16(2*f.bias+1) << f.fractionBits }

// value gives the pattern of infinity the finite value that it would have with a wider exponent.
func (f format) value(bits uint16) float64 {
	exponent, fraction := int(bits>>f.fractionBits), int(bits)&(1<<f.fractionBits-1)
	if exponent > 0 {
		fraction += 1 << f.fractionBits
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-f.bias-f.fractionBits)
}

func TestEveryFiniteValueAndMidpoint(t *testing.T) {
	for _, f := range formats {
		for bits := range f.infinity() {
			x := f.value(bits)
			if got, negative := f.decode(bits), f.decode(bits|0x8000); float64(got) != x || negative != -got {
				t.Fatalf("%s %#x decodes as %v and %v, want ±%v", f.name, bits, got, negative, x)
			}
			middle := (x + f.value(bits+1)) / 2
			for in, want := range map[float64]uint16{
				x:                                   bits,
				math.Nextafter(middle, 0):           bits,
				middle:                              bits + bits&1,
				math.Nextafter(middle, math.Inf(1)): bits + 1,
			} {
				if got, negative := f.encode(in), f.encode(-in); got != want || negative != want|0x8000 {
					t.Fatalf("%s ±%v encodes as %#x and %#x, want %#x", f.name, in, got, negative, want)
				}
			}
		}
	}
}

func TestSpecialValues(t *testing.T) {
	for _, f := range formats {
		for in, want := range map[float64]float64{math.Inf(1): math.Inf(1), math.Inf(-1): math.Inf(-1), 1e300: math.Inf(1), 1e-300: 0} {
			if got := f.decode(f.encode(in)); float64(got) != want {
				t.Errorf("%s of %v = %v, want %v", f.name, in, got, want)
			}
		}
		for _, bits := range []uint64{0x7FF8 << 48, 0x7FF0<<48 | 1, math.MaxUint64} {
			if got := f.decode(f.encode(math.Float64frombits(bits))); !math.IsNaN(float64(got)) {
				t.Errorf("%s of NaN %#x = %v", f.name, bits, got)
			}
		}
	}
}
