package compute

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// writeMatrix is Sparse.Write.
func (in *Instance) writeMatrix(s *plan.Sparse, m pattern, values []byte) error {
	if g := in.group; g != nil {
		if k := slices.IndexFunc(g.Halos, func(h plan.Halo) bool { return h.Matrix == s.Name }); k >= 0 {
			return in.writeSquare(k, s, m, values)
		}
	}
	if err := in.checkSparse(s, m, values); err != nil {
		return err
	}
	copy(in.dims, in.binding.Dims)
	if err := in.storeMatrix(s, matrix{m.Ptr, m.Col, values}); err != nil {
		return err
	}
	in.noteWrite(s.Ptr, 0, bytesOf(m.Ptr))
	in.noteWrite(s.Col, 0, bytesOf(m.Col))
	in.noteWrite(s.Values, 0, values)
	return nil
}

// writeSquare writes this rank's rows of the matrix of halo k, and plans that halo from their columns.
func (in *Instance) writeSquare(k int, inner *plan.Sparse, m pattern, values []byte) error {
	g, described := in.group, &in.group.Halos[k]
	given := *inner
	given.Cols = plan.Leaf(plan.OpDim, g.Dim)
	if err := in.agree(in.checkSparse(&given, m, values)); err != nil {
		return err
	}
	lo, hi := g.block()
	owned := func(col int32) bool { return lo <= int(col) && int(col) < hi }
	var needed []int
	for _, col := range m.Col {
		if !owned(col) {
			needed = append(needed, int(col))
		}
	}
	h, err := g.newHaloPlan(g.rows, needed)
	if err != nil {
		return err
	}
	err, g.halos[k] = g.halos[k].Close(), h

	parts := [2]matrix{{ptr: []int32{0}}, {ptr: []int32{0}}}
	size := in.plan.Buffers[inner.Values].Type.Size()
	for row := range m.Rows {
		for entry := int(m.Ptr[row]); entry < int(m.Ptr[row+1]); entry++ {
			part, col := &parts[0], int(m.Col[entry])-lo
			if !owned(m.Col[entry]) {
				part = &parts[1]
				col, _ = h.Ghost(int(m.Col[entry]))
			}
			part.col, part.values = append(part.col, int32(col)), append(part.values, values[entry*size:][:size]...)
		}
		for i := range parts {
			parts[i].ptr = append(parts[i].ptr, int32(len(parts[i].col)))
		}
	}

	outer := in.sparseNamed(described.Outer)
	copy(in.dims, in.binding.Dims)
	h.setDims(described, in.dims)
	in.dims[outer.Entries] = int64(len(parts[1].col))
	err = cmp.Or(err, in.storeMatrix(inner, parts[0]))
	if err == nil {
		err = errors.Join(in.storeMatrix(outer, parts[1]), in.storeHalo(described, h))
	}
	if err = in.agree(err); err != nil {
		// Half of a matrix must not pass for the whole.
		in.discard(inner.Ptr)
		in.discard(outer.Ptr)
	}
	return err
}

func (in *Instance) sparseNamed(name string) *plan.Sparse {
	return &in.plan.Sparse[in.findSparse(name).index]
}

// setDims sets the hidden dims that count h's rows.
func (h *haloPlan) setDims(described *plan.Halo, dims []int64) {
	dims[described.Sends] = int64(len(h.packed))
	if described.Matrix != "" {
		dims[described.Ghosts] = int64(len(h.Ghosts()))
	}
}

// storeHalo writes the hidden buffers that list h's rows.
func (in *Instance) storeHalo(described *plan.Halo, h *haloPlan) error {
	hidden := func(name string) int {
		return slices.IndexFunc(in.plan.Buffers, func(b plan.Buffer) bool { return b.Name == name && b.Role == plan.Hidden })
	}
	if err := in.write(hidden(described.Rows), 0, bytesOf(h.packed)); err != nil || described.Matrix == "" {
		return err
	}
	columns := make([]int32, len(h.Ghosts()))
	for i, col := range h.Ghosts() {
		columns[i] = int32(col)
	}
	return in.write(hidden(described.Columns), 0, bytesOf(columns))
}
