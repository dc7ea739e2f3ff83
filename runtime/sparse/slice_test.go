package sparse_test

import (
	"fmt"

	"github.com/kiln/kiln/runtime/sparse"
)

func ExampleCSR_Slice() {
	m := sparse.CSR[float32]{Rows: 3, Cols: 3, Ptr: []int32{0, 1, 3, 4}, Col: []int32{0, 0, 2, 1}, Values: []float32{1, 2, 3, 4}}
	fmt.Printf("%+v\n", m.Slice(1, 3))
	// Output: {Rows:2 Cols:3 Ptr:[0 2 3] Col:[0 2 1] Values:[2 3 4]}
}
