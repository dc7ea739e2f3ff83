package compute

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/halo"
	"github.com/kiln/kiln/runtime/mpi"
	"github.com/kiln/kiln/runtime/plan"
)

// resizeRanks is Load's and Resize's binding of dims, whose hidden ones have their last values. When the split
// dim changes, the rows that are kept move to their new owners. If any rank fails, all return to where they were.
func (in *Instance) resizeRanks(dims []int64) error {
	g := in.group
	if g == nil {
		return in.resizeLocal(dims)
	}
	if err := in.agree(g.enter(nil, in.fingerprint(dims), "their dims")); err != nil {
		return err
	}
	n := dims[g.Dim]
	if n < 0 || n > math.MaxInt32 {
		return in.lookUp(dims).refusal
	}
	if in.binding != nil && n == in.binding.Dims[g.Dim] {
		return in.rebind(dims, nil)
	}

	rows := halo.Even(int(n), g.comm.Size())
	lo, hi := rows.Block(g.comm.Rank())
	dims[g.Start], dims[g.Length], dims[g.Rank], dims[g.Ranks] = int64(lo), int64(hi-lo), int64(g.comm.Rank()), int64(g.comm.Size())
	var halos []*haloPlan
	for k := range g.Halos {
		h, err := g.planBand(rows, &g.Halos[k])
		if err != nil {
			return errors.Join(err, closeHalos(halos))
		}
		h.setDims(&g.Halos[k], dims)
		halos = append(halos, h)
	}
	m := &migration{g, g.rows, g.halos}
	g.rows, g.halos = rows, halos
	if err := in.rebind(dims, m); err != nil {
		halos, g.rows, g.halos = g.halos, m.from, m.formerHalos
		return errors.Join(err, closeHalos(halos))
	}
	return closeHalos(m.formerHalos)
}

// fingerprint returns a hash of the dims that the user gives.
func (in *Instance) fingerprint(dims []int64) int64 {
	hash := fnv.New64a()
	for i, dim := range in.plan.Dims {
		if !dim.Hidden {
			hash.Write(binary.AppendVarint(nil, dims[i]))
		}
	}
	return int64(hash.Sum64())
}

// A snapshot is a binding, with the contents of those buffers that a resize from it may change.
type snapshot struct {
	*binding
	contents map[int][]byte
	trimmed  []trimmedMatrix
}

// rebind is resizeLocal on all ranks or on none. m is nil unless the blocks change.
func (in *Instance) rebind(dims []int64, m *migration) error {
	before, err := in.snapshot(dims, m != nil)
	if err := in.agree(err); err != nil {
		return err
	}
	if err = in.agree(in.bind(dims)); err == nil && before.binding != nil {
		err = in.agree(in.fitMatrices(before.binding, before.trimmed))
	}
	if err == nil && m != nil {
		err = in.agree(in.migrate(m, before))
	}
	if err == nil || before.binding == nil {
		return err
	}
	// The old dims fit the memory that is held, so going back needs no more.
	undoing := in.bind(before.Dims)
	for i, data := range before.contents {
		undoing = cmp.Or(undoing, in.write(i, 0, data))
	}
	return cmp.Or(in.agree(undoing), err)
}

// snapshot prepares a resize to dims, in which it sets the entries that each matrix keeps in place.
func (in *Instance) snapshot(dims []int64, moving bool) (s snapshot, err error) {
	s = snapshot{binding: in.binding, contents: map[int][]byte{}}
	if s.binding == nil {
		return s, nil
	}
	if s.trimmed, err = in.countKeptEntries(dims, func(m *plan.Sparse) bool { return moving && in.isSplit(m.Ptr) }); err != nil {
		return s, err
	}
	next := in.lookUp(dims)
	if next.refusal != nil {
		return s, next.refusal
	}
	for i, slot := range in.slots {
		rewritten := moving && (in.isSplit(i) || in.plan.Buffers[i].Role == plan.Hidden) ||
			slices.ContainsFunc(s.trimmed, func(m trimmedMatrix) bool { return m.of.Ptr == i })
		if slot.storage != nil && !slot.borrowed && (rewritten || !slices.Equal(s.Buffers[i].Shape, next.Buffers[i].Shape)) {
			s.contents[i] = make([]byte, s.Buffers[i].Bytes)
			if err := in.read(i, 0, s.contents[i]); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// isSplit reports whether stored buffer i holds one block of a buffer, or is part of a matrix that does.
func (in *Instance) isSplit(i int) bool {
	name := in.plan.Buffers[i].Name
	if m := in.matrixOf(i); m != nil {
		name = m.Name
	}
	return slices.Contains(in.group.Split, name) || slices.ContainsFunc(in.group.Halos, func(h plan.Halo) bool { return h.Outer != "" && h.Outer == name })
}

func (in *Instance) matrixOf(i int) *plan.Sparse {
	if k := slices.IndexFunc(in.plan.Sparse, func(s plan.Sparse) bool { return i == s.Ptr || i == s.Col || i == s.Values }); k >= 0 {
		return &in.plan.Sparse[k]
	}
	return nil
}

// A migration moves the rows that two partitions share from their owners in the former one to those in the group's.
type migration struct {
	*group
	from        halo.Partition
	formerHalos []*haloPlan
}

// move sends data, in which this rank's old row r starts at offset(r), and returns the leading rows of its new block.
func (m *migration) move(data []byte, offset func(row int) int) ([]byte, error) {
	lo, hi := m.from.Block(m.comm.Rank())
	var messages []mpi.Message
	for row := lo; row < hi && m.rows.Owner(row) >= 0; {
		owner := m.rows.Owner(row)
		end := min(hi, m.rows[owner+1])
		messages, row = append(messages, mpi.Message{Peer: owner, Data: data[offset(row-lo):offset(end-lo)]}), end
	}
	messages, err := m.comm.Deliver(messages)
	var block []byte
	for _, message := range messages {
		block = append(block, message.Data...)
	}
	return block, err
}

// migrate writes the new halos' lists, and refills the split buffers.
// An error does not stop it, since other ranks go on.
func (in *Instance) migrate(m *migration, before snapshot) (failure error) {
	for k, h := range m.halos {
		failure = cmp.Or(failure, in.storeHalo(&m.Halos[k], h))
	}
	for i := range before.contents {
		if in.isSplit(i) {
			in.discard(i)
		}
	}
	for i := range in.plan.Buffers {
		data, saved := before.contents[i]
		if !saved || !in.isSplit(i) {
			continue
		}
		if s := in.matrixOf(i); s == nil {
			failure = cmp.Or(failure, in.migrateRows(m, i, data, before.Buffers[i].Shape))
		} else if i == s.Ptr && !slices.ContainsFunc(m.Halos, func(h plan.Halo) bool { return h.Outer == s.Name }) {
			failure = cmp.Or(failure, in.migrateMatrix(m, s, before))
		}
	}
	return failure
}

// migrateRows refills dense buffer i, whose old block is data.
func (in *Instance) migrateRows(m *migration, i int, data []byte, shape []int64) error {
	// Rows take their new shape before they travel.
	wide := append([]int64{shape[0]}, in.binding.Buffers[i].Shape[1:]...)
	overlap := slices.Clone(shape)
	narrow(overlap, wide)
	rows := make([]byte, max(int(shape[0])*in.rowBytes(i), len(data)))
	copy(rows, data)
	rearrangeAs(in.plan.Buffers[i].Type, rows, shape, overlap, wide)
	block, err := m.move(rows, func(row int) int { return row * in.rowBytes(i) })
	return cmp.Or(err, in.write(i, 0, block))
}

// migrateMatrix refills a split matrix. For a square one that is collective, and plans its halo.
func (in *Instance) migrateMatrix(m *migration, s *plan.Sparse, before snapshot) error {
	old, size := before.matrix(s), in.plan.Buffers[s.Values].Type.Size()
	_, cols := in.sparseShape(s, in.binding.Dims)
	square := slices.IndexFunc(m.Halos, func(h plan.Halo) bool { return h.Matrix == s.Name })
	if square >= 0 {
		start, _ := m.from.Block(m.comm.Rank())
		old = joinSquare(old, before.matrix(in.sparseNamed(m.Halos[square].Outer)), start, m.formerHalos[square].Ghosts(), size)
		cols = in.binding.Dims[m.Dim]
	}
	moved, err := m.moveMatrix(old.trim(int64(len(old.ptr)-1), cols, size), size)
	if square >= 0 {
		rows := pattern{Rows: len(moved.ptr) - 1, Cols: int(cols), Ptr: moved.ptr, Col: moved.col}
		return cmp.Or(err, in.writeSquare(square, s, rows, moved.values))
	}
	copy(in.dims, in.binding.Dims)
	return cmp.Or(err, in.storeMatrix(s, moved))
}

func (s snapshot) matrix(of *plan.Sparse) matrix {
	return matrix{elementsOf[int32](s.contents[of.Ptr]), elementsOf[int32](s.contents[of.Col]), s.contents[of.Values]}
}

// joinSquare undoes writeSquare: it returns a block's rows with their global columns. Size is that of a value.
func joinSquare(inner, outer matrix, start int, ghosts []int, size int) matrix {
	whole := matrix{ptr: []int32{0}}
	take := func(part matrix, row int, global func(col int32) int) {
		for entry := int(part.ptr[row]); entry < int(part.ptr[row+1]); entry++ {
			whole.col, whole.values = append(whole.col, int32(global(part.col[entry]))), append(whole.values, part.values[entry*size:][:size]...)
		}
	}
	for row := range len(inner.ptr) - 1 {
		take(inner, row, func(col int32) int { return start + int(col) })
		take(outer, row, func(col int32) int { return ghosts[col] })
		whole.ptr = append(whole.ptr, int32(len(whole.col)))
	}
	return whole
}

// moveMatrix is move for the rows of a matrix. It returns the whole new block, which on failure is empty.
func (m *migration) moveMatrix(old matrix, size int) (matrix, error) {
	counts := make([]int32, len(old.ptr)-1)
	for row := range counts {
		counts[row] = old.ptr[row+1] - old.ptr[row]
	}
	lengths, err1 := m.move(bytesOf(counts), func(row int) int { return 4 * row })
	col, err2 := m.move(bytesOf(old.col), func(row int) int { return 4 * int(old.ptr[row]) })
	values, err3 := m.move(old.values, func(row int) int { return size * int(old.ptr[row]) })
	lo, hi := m.block()
	ptr := make([]int32, hi-lo+1)
	if err := errors.Join(err1, err2, err3); err != nil {
		return matrix{ptr: ptr}, err
	}
	copy(ptr[1:], elementsOf[int32](lengths))
	for row := range ptr[1:] {
		ptr[row+1] += ptr[row]
	}
	return matrix{ptr, elementsOf[int32](col), values}, nil
}
