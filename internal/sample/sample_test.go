package sample

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
)

func TestIntegers(t *testing.T) {
	distinct := NewSource(Distinct).Array(plan.U8, 5)
	if again := NewSource(Distinct).Array(plan.U8, 5); !bytes.Equal(again, distinct) {
		t.Errorf("drew %v, then %v", distinct, again)
	}
	if slices.Sort(distinct); !bytes.Equal(distinct, []byte{0, 1, 2, 3, 4}) {
		t.Errorf("the distinct integers are %v", distinct)
	}
	if bounded := NewSource(Integers{0, 16}).Array(plan.I16, 500); len(bounded) != 1000 || slices.Max(bounded) != 15 {
		t.Errorf("%d bytes, at most %d", len(bounded), slices.Max(bounded))
	}
	if divisors := NewSource(Integers{1, 16}).Array(plan.U8, 500); slices.Min(divisors) != 1 || slices.Max(divisors) != 15 {
		t.Errorf("from %d to %d", slices.Min(divisors), slices.Max(divisors))
	}
}

func TestFloats(t *testing.T) {
	for signed, least := range map[bool]float64{false: 0, true: -1} {
		source, values := NewSource(Distinct), make([]float32, 1000)
		source.Signed = signed
		if _, err := binary.Decode(source.Array(plan.F32, len(values)), binary.LittleEndian, values); err != nil {
			t.Fatal(err)
		}
		if lo, hi := float64(slices.Min(values)), float64(slices.Max(values)); math.Abs(lo-least) > 0.02 || math.Abs(hi-1) > 0.02 {
			t.Errorf("signed %t: from %v to %v", signed, lo, hi)
		}
	}
}

func TestBand(t *testing.T) {
	ptr, col, values := Band(plan.I8, 5, 2)
	if !slices.Equal(ptr, []int32{0, 2, 4, 6, 7, 7}) || !slices.Equal(col, []int32{0, 1, 0, 1, 0, 1, 1}) || !bytes.Equal(values, []byte{4, 255, 255, 4, 255, 255, 255}) {
		t.Errorf("got %v %v %v", ptr, col, values)
	}
}
