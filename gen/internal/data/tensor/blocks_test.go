package tensor_test

import (
	"testing"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// Each case sets some bytes of a second block, whose others are 0. The f16s 0x3800 and 0xc000 are 0.5 and -2.
func TestQuantisedElements(t *testing.T) {
	for _, test := range []struct {
		typ   plan.Type
		bytes map[int]byte
		want  map[int]float64
	}{
		{plan.Q8_0, map[int]byte{1: 0x38, 2: 0x80, 33: 0x7f}, map[int]float64{0: -64, 1: 0, 31: 63.5}},
		{plan.Q4_0, map[int]byte{1: 0xc0, 2: 0xf3, 17: 0x9a}, map[int]float64{0: 10, 16: -14, 1: 16, 15: -4, 31: -2}},
		{
			// Part 1 has the scale 3 and the offset 5. Part 5 has 2<<4 + 7 and 1<<4 + 9.
			plan.Q4_K, map[int]byte{1: 0x38, 3: 0xc0, 5: 2<<6 | 3, 9: 1<<6 | 5, 13: 0x97, 16 + 2: 0x4f, 16 + 64 + 31: 0xbf},
			map[int]float64{2: 0, 32: 10, 34: 0.5*3*4 + 10, 160: 50, 191: 0.5*39*11 + 50},
		},
		{
			// The second side's bytes 33 and 1 have the nibbles and the high bits of its elements 33 and 97.
			plan.Q6_K, map[int]byte{209: 0x38, 192: 1, 192 + 10: 0xfd, 192 + 14: 5, 64 + 33: 0x2c, 128 + 32 + 1: 3<<6 | 1<<2},
			map[int]float64{0: -16, 16: 0, 161: 0.5 * -3 * (1<<4 + 12 - 32), 225: 0.5 * 5 * (3<<4 + 2 - 32)},
		},
	} {
		blocks := tensor.New(test.typ, 2, test.typ.Block())
		for at, value := range test.bytes {
			blocks.Data[test.typ.Size()+at] = value
		}
		for i, want := range test.want {
			if got := tensor.Float(plan.F32, blocks.At(test.typ.Block()+i)); got != want {
				t.Errorf("%s: element %d is %v, want %v", test.typ, i, got, want)
			}
		}
	}
}
