package modelfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/internal/number"
)

const (
	ggufMagic        = "GGUF"
	alignmentKey     = "general.alignment"
	defaultAlignment = 32

	// These are far past any real file, and keep a false header from claiming much memory or stack.
	maxGGUFName    = 1<<16 - 1
	maxGGUFRank    = 8
	maxGGUFNesting = 8
	maxGGUFTensors = 1 << 20
)

// ggmlTypes has the names of the element types, by their numbers in a file.
var ggmlTypes = map[uint32]string{
	0: "F32", 1: "F16", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 30: "BF16",
	2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 29: "IQ1_M",
	34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4",
}

// A valueType is the type of a value in the metadata.
type valueType uint32

const (
	uint32Value valueType = 4
	stringValue valueType = 8
	arrayValue  valueType = 9
)

// scalarSizes has the bytes that a value of each other type takes.
var scalarSizes = map[valueType]uint64{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}

// A ggufEntry is a tensor as the header lists it.
type ggufEntry struct {
	name, typeName string
	extents        []uint64 // row-major
	offset         uint64
}

// GGUF lists the tensors of a little-endian .gguf file of version 2 or 3, and of the given size.
func GGUF(r io.ReaderAt, size int64) ([]Tensor, error) {
	h := &ggufHeader{reader: bufio.NewReader(io.NewSectionReader(r, 0, size)), left: uint64(size)}
	h.checkVersion()
	count, pairs := h.uint64(), h.uint64()
	if count > maxGGUFTensors {
		h.fail(fmt.Errorf("%d tensors are past the limit of %d", count, maxGGUFTensors))
	}
	alignment := h.metadata(pairs)
	var entries []ggufEntry
	for ; count > 0 && h.err == nil; count-- {
		entries = append(entries, h.entry())
	}
	if h.err != nil {
		return nil, h.err
	}

	start := (size - int64(h.left) + alignment - 1) / alignment * alignment
	data := section{start, max(size-start, 0)}
	tensors := make([]Tensor, len(entries))
	for i, e := range entries {
		t, err := data.place(e.name, e.typeName, e.extents, e.offset)
		if err != nil {
			return nil, err
		}
		if e.offset%uint64(alignment) != 0 {
			return nil, t.errorf("its offset %d is not a multiple of the alignment, %d", e.offset, alignment)
		}
		tensors[i] = t
	}
	return tensors, checkDistinct(tensors)
}

// A ggufHeader reads fields in order. After its first error, which it keeps, every field is zero.
type ggufHeader struct {
	reader *bufio.Reader
	left   uint64 // bytes of the file
	err    error
}

func (h *ggufHeader) fail(err error) { h.err = cmp.Or(h.err, err) }

func (h *ggufHeader) bytes(n uint64) []byte {
	field := make([]byte, n)
	if h.err != nil {
		return field
	}
	if _, err := io.ReadFull(h.reader, field); err != nil {
		h.fail(headerError(err))
		clear(field)
		return field
	}
	h.left -= n
	return field
}

func (h *ggufHeader) uint32() uint32 { return binary.LittleEndian.Uint32(h.bytes(4)) }
func (h *ggufHeader) uint64() uint64 { return binary.LittleEndian.Uint64(h.bytes(8)) }

func (h *ggufHeader) name() string {
	length := h.uint64()
	if length > maxGGUFName {
		h.fail(fmt.Errorf("a name of %d bytes is past the limit of %d", length, maxGGUFName))
		return ""
	}
	return string(h.bytes(length))
}

// skip passes count items of the given size.
func (h *ggufHeader) skip(count, size uint64) {
	if count > h.left/size {
		h.fail(errCutOff)
	}
	if h.err == nil {
		_, err := io.CopyN(io.Discard, h.reader, int64(count*size))
		h.fail(headerError(err))
		h.left -= count * size
	}
}

func (h *ggufHeader) checkVersion() {
	if magic := h.bytes(4); string(magic) != ggufMagic {
		h.fail(fmt.Errorf("found %q at its start, want %q", magic, ggufMagic))
	}
	switch version := h.uint32(); {
	case bits.ReverseBytes32(version) == 3:
		h.fail(errors.New("the file is big-endian, want little-endian"))
	case version != 2 && version != 3:
		h.fail(fmt.Errorf("found GGUF version %d, want 2 or 3", version))
	}
}

// metadata passes the pairs of a key and a value, of which only the alignment bears on the tensors.
func (h *ggufHeader) metadata(pairs uint64) (alignment int64) {
	alignment = defaultAlignment
	for ; pairs > 0 && h.err == nil; pairs-- {
		key, typ := h.name(), valueType(h.uint32())
		if key != alignmentKey {
			h.skipValues(typ, 1, 0)
			continue
		}
		alignment = int64(h.uint32())
		if typ != uint32Value || alignment == 0 {
			h.fail(fmt.Errorf("%s must be a positive uint32", alignmentKey))
		}
	}
	return alignment
}

func (h *ggufHeader) skipValues(typ valueType, count uint64, depth int) {
	if size, ok := scalarSizes[typ]; ok {
		h.skip(count, size)
		return
	}
	for ; count > 0 && h.err == nil; count-- {
		switch {
		case typ == stringValue:
			h.skip(h.uint64(), 1)
		case typ != arrayValue:
			h.fail(fmt.Errorf("the metadata has a value of the unknown type %d", typ))
		case depth == maxGGUFNesting:
			h.fail(fmt.Errorf("arrays in the metadata nest past the limit of %d", maxGGUFNesting))
		default:
			element, length := valueType(h.uint32()), h.uint64()
			h.skipValues(element, length, depth+1)
		}
	}
}

func (h *ggufHeader) entry() ggufEntry {
	e := ggufEntry{name: h.name()}
	rank := h.uint32()
	if rank > maxGGUFRank {
		h.fail(fmt.Errorf("tensor %s: %d axes are past the limit of %d", number.Quote(e.name), rank, maxGGUFRank))
		return e
	}
	for range rank {
		e.extents = append(e.extents, h.uint64())
	}
	// The file lists the fastest axis first.
	slices.Reverse(e.extents)
	typ := h.uint32()
	e.typeName = cmp.Or(ggmlTypes[typ], fmt.Sprint("ggml type ", typ))
	e.offset = h.uint64()
	return e
}
