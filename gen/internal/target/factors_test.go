package target

import (
	"slices"
	"testing"
)

func TestFactors(t *testing.T) {
	for _, test := range []struct {
		n, limit int
		want     []int
	}{
		{2, 16, []int{2}},
		{120, 16, []int{12, 10}},
		{4096, 16, []int{16, 16, 16}},
		{1 << 19, 512, []int{128, 128, 32}},
		{343, 4, []int{7, 7, 7}},
	} {
		if got := Factors(test.n, test.limit); !slices.Equal(got, test.want) {
			t.Errorf("Factors(%d, %d) = %v, want %v", test.n, test.limit, got, test.want)
		}
	}
}
