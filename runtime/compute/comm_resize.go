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
	if err := in.rebind(dims, &migration{g, g.rows, rows, halos}); err != nil {
		return errors.Join(err, closeHalos(halos))
	}
	g.rows, g.halos, halos = rows, halos, g.halos
	return closeHalos(halos)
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
}

// rebind is resizeLocal on all ranks or on none. m is nil unless the blocks change.
func (in *Instance) rebind(dims []int64, m *migration) error {
	before, err := in.snapshot(dims, m != nil)
	if err := in.agree(err); err != nil {
		return err
	}
	if err = in.agree(in.bind(dims)); err == nil && before.binding != nil {
		in.fitRowPointers(before.binding)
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
func (in *Instance) snapshot(dims []int64, moving bool) (snapshot, error) {
	s := snapshot{in.binding, map[int][]byte{}}
	if s.binding == nil {
		return s, nil
	}
	if err := in.countKeptEntries(dims); err != nil {
		return s, err
	}
	for _, m := range in.plan.Sparse {
		if moving && in.isSplit(m.Ptr) {
			dims[m.Entries] = 0
		}
	}
	next := in.lookUp(dims)
	if next.refusal != nil {
		return s, next.refusal
	}
	for i, slot := range in.slots {
		rewritten := moving && (in.isSplit(i) || in.plan.Buffers[i].Role == plan.Hidden)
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

// A migration moves the rows that two partitions share from their owners in one to those in the other.
type migration struct {
	*group
	from, to halo.Partition
	planned  []*haloPlan // for to
}

// move sends data, in which this rank's old row r starts at offset(r), and returns the leading rows of its new block.
func (m *migration) move(data []byte, offset func(row int) int) ([]byte, error) {
	lo, hi := m.from.Block(m.comm.Rank())
	var messages []mpi.Message
	for row := lo; row < hi && m.to.Owner(row) >= 0; {
		owner := m.to.Owner(row)
		end := min(hi, m.to[owner+1])
		messages, row = append(messages, mpi.Message{Peer: owner, Data: data[offset(row-lo):offset(end-lo)]}), end
	}
	messages, err := m.comm.Deliver(messages)
	var block []byte
	for _, message := range messages {
		block = append(block, message.Data...)
	}
	return block, err
}

// migrate writes the new halos' lists, empties the split buffers, and refills those
// whose rows keep their shape. An error does not stop it, since other ranks go on.
func (in *Instance) migrate(m *migration, before snapshot) (failure error) {
	for k, h := range m.planned {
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
		if s := in.matrixOf(i); s == nil && slices.Equal(before.Buffers[i].Shape[1:], in.binding.Buffers[i].Shape[1:]) {
			block, err := m.move(data, func(row int) int { return row * in.rowBytes(i) })
			failure = cmp.Or(failure, err, in.write(i, 0, block))
		} else if s != nil && i == s.Ptr && in.keepsColumns(s, before) {
			failure = cmp.Or(failure, in.migrateMatrix(m, s, before))
		}
	}
	return failure
}

// keepsColumns reports whether a split matrix has the global columns that it had before the split dim changed.
func (in *Instance) keepsColumns(s *plan.Sparse, before snapshot) bool {
	_, had := in.sparseShape(s, before.Dims)
	_, has := in.sparseShape(s, in.binding.Dims)
	return had == has && !slices.ContainsFunc(in.group.Halos, func(h plan.Halo) bool { return h.Matrix == s.Name || h.Outer == s.Name })
}

func (in *Instance) migrateMatrix(m *migration, s *plan.Sparse, before snapshot) error {
	ptr, size := elementsOf[int32](before.contents[s.Ptr]), in.plan.Buffers[s.Values].Type.Size()
	counts := make([]int32, len(ptr)-1)
	for row := range counts {
		counts[row] = ptr[row+1] - ptr[row]
	}
	lengths, err1 := m.move(bytesOf(counts), func(row int) int { return 4 * row })
	col, err2 := m.move(before.contents[s.Col], func(row int) int { return 4 * int(ptr[row]) })
	values, err3 := m.move(before.contents[s.Values], func(row int) int { return size * int(ptr[row]) })
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	moved := matrix{make([]int32, in.binding.Dims[m.Length]+1), elementsOf[int32](col), values}
	copy(moved.ptr[1:], elementsOf[int32](lengths))
	for row := range moved.ptr[1:] {
		moved.ptr[row+1] += moved.ptr[row]
	}
	copy(in.dims, in.binding.Dims)
	return in.storeMatrix(s, moved)
}
