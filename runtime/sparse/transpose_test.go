package sparse_test

import (
	"reflect"
	"testing"

	"github.com/kiln/kiln/runtime/sparse"
)

func TestTranspose(t *testing.T) {
	type matrix = sparse.CSR[int]
	for _, c := range []struct{ m, want matrix }{
		{
			matrix{Rows: 3, Cols: 4, Ptr: []int32{0, 3, 3, 5}, Col: []int32{2, 0, 2, 2, 1}, Values: []int{1, 2, 3, 0, 5}},
			matrix{Rows: 4, Cols: 3, Ptr: []int32{0, 1, 2, 5, 5}, Col: []int32{0, 2, 0, 0, 2}, Values: []int{2, 5, 1, 3, 0}},
		},
		{
			matrix{Rows: 2, Ptr: []int32{0, 0, 0}},
			matrix{Cols: 2, Ptr: []int32{0}, Col: []int32{}, Values: []int{}},
		},
	} {
		if got := c.m.Transpose(); !reflect.DeepEqual(got, c.want) || got.Validate() != nil {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}
