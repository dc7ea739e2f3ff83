package compute

import (
	"slices"

	"github.com/kiln/kiln/runtime/internal/derive"
	"github.com/kiln/kiln/runtime/plan"
)

// maxScratchBytes bounds the memory that an instance keeps for reshaping.
const maxScratchBytes = 1 << 20

// setExtent changes the shape of a storage, and notes which elements it keeps. It moves none.
func (s *storage) setExtent(e *derive.Extent) {
	old := s.extent
	s.extent = e
	if s.former == nil {
		if s.valid == 0 || slices.Equal(old.Shape[1:], e.Shape[1:]) {
			s.valid = min(s.valid, e.Bytes) // The rows that stay are in place.
			return
		}
		s.former, s.overlap = old, append(s.overlap[:0], old.Shape...)
	}
	if narrow(s.overlap, e.Shape); e.Bytes == 0 {
		s.valid, s.former = 0, nil
	}
}

// narrow shrinks overlap to fit shape.
func narrow(overlap, shape []int64) {
	for axis := range overlap {
		overlap[axis] = min(overlap[axis], shape[axis])
	}
}

// reshape moves the elements that stored buffer i has kept through resizes to their places in its current shape.
// The host does it, since rows of 8- and 16-bit elements may start at any byte.
func (in *Instance) reshape(i int) error {
	s := in.slots[i].storage
	if s.former == nil {
		return nil
	}
	if err := in.drain(in.ctx); err != nil {
		return err
	}
	span := s.memory.region(max(s.former.Bytes, s.extent.Bytes))
	arrange := func(data []byte) {
		clear(data[s.valid:s.former.Bytes])
		rearrangeAs(in.plan.Buffers[i].Type, data, s.former.Shape, s.overlap, s.extent.Shape)
	}
	if in.engine.direct() {
		arrange(span.Bytes())
	} else {
		data := in.hostBytes(span.Size)
		if err := in.download(span.Slice(0, s.valid), data[:s.valid]); err != nil {
			return err
		}
		arrange(data)
		if err := in.upload(span.Slice(0, s.extent.Bytes), data[:s.extent.Bytes]); err != nil {
			return err
		}
	}
	s.valid, s.former = s.extent.Bytes, nil
	in.poisonRest(s)
	return nil
}

// hostBytes returns arbitrary bytes that last until the next call.
func (in *Instance) hostBytes(size int64) []byte {
	if size > maxScratchBytes {
		return make([]byte, size)
	}
	in.scratch = sized(in.scratch, int(size))
	return in.scratch
}

// rearrangeAs is rearrange for an array of type t, whose blocks move whole.
func rearrangeAs(t plan.Type, data []byte, from, overlap, to []int64) {
	inBlocks := func(shape []int64) []int64 {
		if t.IsQuantised() {
			shape = slices.Clone(shape)
			shape[len(shape)-1] /= int64(t.Block())
		}
		return shape
	}
	rearrange(data, int64(t.Size()), inBlocks(from), inBlocks(overlap), inBlocks(to))
}

// rearrange turns an array of one shape into one of another, in place. It keeps the corner overlap, and clears the rest.
// Data must have room for both, and size is that of an element.
func rearrange(data []byte, size int64, from, overlap, to []int64) {
	end := size * product(to)
	if product(overlap) == 0 {
		clear(data[:end])
		return
	}
	// Axes at the end that do not change are part of one run of bytes.
	last := len(overlap) - 1
	for ; last > 0 && from[last] == overlap[last] && overlap[last] == to[last]; last-- {
		size *= overlap[last]
	}
	runs, length := product(overlap[:last]), size*overlap[last]
	offset := func(run int64, shape []int64) (at int64) {
		for axis, stride := last-1, size*shape[last]; axis >= 0; axis-- {
			at, run, stride = at+run%overlap[axis]*stride, run/overlap[axis], stride*shape[axis]
		}
		return at
	}
	// Packing moves each run down and spreading moves it up, so neither overwrites one that is still to move.
	if !slices.Equal(from[1:], overlap[1:]) {
		for run := range runs {
			copy(data[run*length:][:length], data[offset(run, from):])
		}
	}
	for run := runs - 1; run >= 0; run-- {
		at := offset(run, to)
		copy(data[at:][:length], data[run*length:])
		clear(data[at+length : end])
		end = at
	}
}

func product(extents []int64) int64 {
	n := int64(1)
	for _, extent := range extents {
		n *= extent
	}
	return n
}
