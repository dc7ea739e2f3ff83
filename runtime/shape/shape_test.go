package shape

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The heap functions do a Shape's work on slices. They are the tests' oracle and the benchmarks' peer.

func heapBroadcast(a, b []int) ([]int, bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	result := make([]int, len(a))
	copy(result, a)
	for i, n := range b {
		switch m := &result[len(a)-len(b)+i]; {
		case *m == 1:
			*m = n
		case n != 1 && n != *m:
			return nil, false
		}
	}
	return result, true
}

func heapStrides(extents []int) []int {
	strides := make([]int, len(extents))
	for axis, stride := len(extents)-1, 1; axis >= 0; axis-- {
		strides[axis], stride = stride, stride*extents[axis]
	}
	return strides
}

var anyExtents = rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 1, 1, 1, 2, 3, 1 << 30, MaxExtent}), 0, MaxRank)

func TestAgainstSlices(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		extents := anyExtents.Draw(t, "extents")
		s := Must(extents...)
		dims, strides := s.Dims(), s.Strides()
		if !slices.Equal(dims[:s.Rank()], extents) || !slices.Equal(strides[:s.Rank()], heapStrides(extents)) {
			t.Fatalf("dims %v, strides %v", dims, strides)
		}
		if want := strings.ReplaceAll(fmt.Sprint(extents), " ", ", "); s.String() != want {
			t.Fatalf("printed %s, want %s", s, want)
		}
		exact, last := big.NewInt(1), make([]int, len(extents))
		for axis, n := range extents {
			exact.Mul(exact, big.NewInt(int64(n)))
			last[axis] = s.Dim(axis) - 1
		}
		n, ok := s.Elements()
		if ok != exact.IsInt64() || ok && int64(n) != exact.Int64() {
			t.Fatalf("%d elements (%t), want %s", n, ok, exact)
		}
		if at, inside := s.Offset(last...); inside != (n > 0) || inside && at != n-1 {
			t.Fatalf("the last of %d elements is at %d (%t)", n, at, inside)
		}

		other := anyExtents.Draw(t, "other")
		want, wantOK := heapBroadcast(extents, other)
		if got, ok := s.Broadcast(Must(other...)); ok != wantOK || got != Must(want...) {
			t.Fatalf("broadcast to %v (%t), want %v (%t)", got, ok, want, wantOK)
		}
		if (s == Must(other...)) != slices.Equal(extents, other) {
			t.Fatal("== disagrees with the extents")
		}
	})
}

func TestRefusals(t *testing.T) {
	for want, extents := range map[string][]int{"rank 9": make([]int, 9), "extent -1 of axis 1": {2, -1}, "extent 2147483648": {1 << 31}} {
		if _, err := Of(extents...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Of(%v) = %v, want %q", extents, err, want)
		}
	}
	for _, index := range [][]int{{0}, {0, 0, 0}, {2, 0}, {0, 3}, {-1, 0}} {
		if _, ok := Must(2, 3).Offset(index...); ok {
			t.Errorf("%v is inside [2, 3]", index)
		}
	}
}

func TestViewCopiesOnlyWhenChanged(t *testing.T) {
	mine := slices.Repeat([]int{2}, 12)
	v := Borrow(mine)
	if v.Set(3, 2); &v.Dims()[0] != &mine[0] {
		t.Error("setting the same extent made a copy")
	}
	v.Set(3, 5)
	seen := v.Dims()
	v.Set(3, 1)
	if n, _ := v.Elements(); mine[3] != 2 || seen[3] != 5 || v.Dim(3) != 1 || v.Rank() != 12 || n != 2048 {
		t.Errorf("borrowed %v, saw %v, ended as %s with %d elements", mine, seen, &v, n)
	}
	if _, err := v.Shape(); err == nil {
		t.Error("rank 12 became a Shape")
	}
	if n := testing.AllocsPerRun(10, func() { v := Borrow(mine); v.Set(0, 3); v.Set(1, 3) }); n != 1 {
		t.Errorf("two changes made %v copies", n)
	}
}

func TestNothingAllocates(t *testing.T) {
	text := make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() {
		s, _ := Of(4, 1, 5)
		s, _ = s.Broadcast(Must(3, 1))
		n, _ := s.Elements()
		at, _ := s.Offset(1, 2, 3)
		v := Borrow([]int{n, at, s.Dim(1), s.Strides()[0]})
		s, _ = v.Shape()
		text = s.Append(text[:0])
	}); n != 0 || string(text) != "[60, 28, 3, 15]" {
		t.Errorf("%v allocations for %s", n, text)
	}
}
