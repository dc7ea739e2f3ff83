package compute

import (
	"reflect"
	"testing"

	"github.com/kiln/kiln/runtime/plan"
	"github.com/kiln/kiln/runtime/sparse"
)

func TestTransposeFollowsWritesAndResizes(t *testing.T) {
	rows, cols, entries := plan.Leaf(plan.OpDim, 0), plan.Leaf(plan.OpDim, 1), []plan.Expr{plan.Leaf(plan.OpDim, 2)}
	parts := func(prefix string, role plan.Role, rows plan.Expr) []plan.Buffer {
		return []plan.Buffer{
			{Name: prefix + "ptr", Type: plan.I32, Role: role, Shape: []plan.Expr{plan.Apply(plan.OpAdd, rows, plan.Const(1))}},
			{Name: prefix + "col", Type: plan.I32, Role: role, Shape: entries},
			{Name: prefix + "values", Type: plan.I16, Role: role, Shape: entries},
		}
	}
	p := storagePlan(plan.I32)
	p.Dims = append(p.Dims, plan.Dim{Name: "entries", Hidden: true})
	p.Buffers = append(parts("", plan.In, rows), parts("transposed.", plan.Hidden, cols)...)
	p.Sparse = []plan.Sparse{{
		Name: "A", Rows: rows, Cols: cols, Entries: 2, Ptr: 0, Col: 1, Values: 2,
		Transposed: &plan.Sparse{Name: "A", Rows: cols, Cols: rows, Entries: 2, Ptr: 3, Col: 4, Values: 5},
	}}
	onDevices(t, func(t *testing.T, dev *Device) {
		in := load(t, dev, p, []int{3, 4})
		read := func(s *plan.Sparse, cols int) sparse.CSR[int16] {
			m, err := in.readMatrix(s)
			must(t, err)
			return sparse.CSR[int16]{Rows: len(m.ptr) - 1, Cols: cols, Ptr: m.ptr, Col: m.col, Values: append([]int16{}, elementsOf[int16](m.values)...)}
		}
		must(t, SparseOf[int16](in, "A").Write(sparse.CSR[int16]{
			Rows: 3, Cols: 4, Ptr: []int32{0, 3, 4, 6}, Col: []int32{3, 0, 2, 1, 0, 2}, Values: []int16{1, 2, 3, 4, 5, 6},
		}))
		for _, c := range []struct{ rows, cols, entries int }{{3, 4, 6}, {5, 4, 6}, {5, 9, 6}, {2, 11, 4}, {4, 3, 3}, {1, 1, 1}, {0, 2, 0}, {3, 3, 0}} {
			must(t, in.Resize([]int{c.rows, c.cols}))
			want := read(&p.Sparse[0], c.cols).Transpose()
			if got := read(p.Sparse[0].Transposed, c.rows); len(got.Col) != c.entries || !reflect.DeepEqual(got, want) {
				t.Errorf("at %+v the transpose is %+v, want %+v", c, got, want)
			}
		}
	})
}
