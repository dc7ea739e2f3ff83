package loops_test

import (
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/kiln/kiln/runtime/loops"
)

func Example() {
	fmt.Println(loops.Div[int32](7, 0), loops.Mod[int32](-1, 7), loops.Saturate[int32](300, 0, math.MaxUint8))
	// Output: 0 6 255
}

func TestExpAndTanh(t *testing.T) {
	for _, f := range []struct {
		name string
		got  func(float32) float32
		want func(float64) float64
		ulps int64
	}{{"Exp", loops.Exp, math.Exp, 2}, {"Tanh", loops.Tanh, math.Tanh, 3}} {
		check := func(x float32) {
			got, want := f.got(x), float32(f.want(float64(x)))
			off := int64(math.Float32bits(got)) - int64(math.Float32bits(want))
			if max(off, -off) > f.ulps && !(math.IsNaN(float64(got)) && math.IsNaN(float64(want))) {
				t.Fatalf("%s(%g) = %g, want %g", f.name, x, got, want)
			}
		}
		for bits := uint64(0); bits < 1<<32; bits += 1 << 12 {
			check(math.Float32frombits(uint32(bits)))
			check(math.Float32frombits(uint32(bits | bits>>15)))
		}
	}
}

func TestUpdateIsAtomic(t *testing.T) {
	var narrow float32
	var wide int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 10000 {
				loops.Update(&narrow, func(old float32) float32 { return old + 1 })
				loops.Update(&wide, func(old int64) int64 { return old + 1<<33 })
			}
		})
	}
	group.Wait()
	if narrow != 40000 || wide != 40000<<33 {
		t.Errorf("got %v and %v", narrow, wide)
	}
	narrow = float32(math.NaN())
	if loops.Update(&narrow, func(float32) float32 { return 2 }); narrow != 2 {
		t.Errorf("a NaN became %v, want 2", narrow)
	}
}

func TestCarveKeepsAlignment(t *testing.T) {
	flags, rest := loops.Carve[bool](make([]byte, 32), 3)
	sums, rest := loops.Carve[float64](rest, 2)
	if len(flags) != 3 || len(sums) != 2 || len(rest) != 8 {
		t.Errorf("got %d flags and %d sums, with %d bytes left", len(flags), len(sums), len(rest))
	}
}

func TestOddAvoidsRoundingTwice(t *testing.T) {
	// As a float64 this would be a tie between two float32s.
	const x = 1<<62 + 1<<38 + 1
	if got := float32(loops.Odd[int64](-x)); got != float32(-x) {
		t.Errorf("got %v, want %v", got, float32(-x))
	}
}
