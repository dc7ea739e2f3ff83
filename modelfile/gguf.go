package modelfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

const (
	ggufMagic        = "GGUF"
	alignmentKey     = "general.alignment"
	defaultAlignment = 32

	// These are far past any real file, and keep a false header from claiming much memory or stack.
	maxGGUFName    = 1<<16 - 1
	maxGGUFRank    = 8
	maxGGUFNesting = 8
	maxGGUFEntries = 1 << 20
)

// ggmlTypes has the names of the element types, by their numbers in a file.
var ggmlTypes = map[uint32]string{
	0: "F32", 1: "F16", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 30: "BF16",
	2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 29: "IQ1_M",
	34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4",
}

// A ggufEntry is a tensor as the header lists it.
type ggufEntry struct {
	name, typeName string
	extents        []uint64 // row-major
	offset         uint64
}

// parseGGUF reads a little-endian file of version 2 or 3.
func parseGGUF(file []byte) (header, error) {
	h := &ggufHeader{rest: file[len(ggufMagic):]}
	h.checkVersion()
	count, pairs := h.uint64(), h.uint64()
	if count > maxGGUFEntries {
		h.fail(fmt.Errorf("%d tensors are past the limit of %d", count, maxGGUFEntries))
	} else if pairs > maxGGUFEntries {
		h.fail(fmt.Errorf("%d keys are past the limit of %d", pairs, maxGGUFEntries))
	}
	metadata := h.metadata(pairs)
	alignment := h.alignment(metadata)
	var entries []ggufEntry
	for ; count > 0 && h.err == nil; count-- {
		entries = append(entries, h.entry())
	}
	if h.err != nil {
		return header{}, h.err
	}

	start := (int64(len(file)-len(h.rest)) + alignment - 1) / alignment * alignment
	data := section{start, max(int64(len(file))-start, 0)}
	tensors := make([]stored, len(entries))
	for i, e := range entries {
		t, err := data.place(e.name, e.typeName, e.extents, e.offset)
		if err != nil {
			return header{}, err
		}
		if e.offset%uint64(alignment) != 0 {
			return header{}, t.errorf("its offset %d is not a multiple of the alignment, %d", e.offset, alignment)
		}
		tensors[i] = t
	}
	return header{tensors, metadata}, checkDistinct(tensors)
}

// A ggufHeader reads fields in order. After its first error, which it keeps, every field is zero.
type ggufHeader struct {
	rest []byte
	err  error
}

func (h *ggufHeader) fail(err error) { h.err = cmp.Or(h.err, err) }

// take returns the bytes of count items of the given size.
func (h *ggufHeader) take(count, size uint64) (items []byte) {
	if count > uint64(len(h.rest))/size {
		h.fail(errCutOff)
	}
	if h.err == nil {
		items, h.rest = h.rest[:count*size], h.rest[count*size:]
	}
	return items
}

// unsigned reads a number of up to eight bytes.
func (h *ggufHeader) unsigned(size uint64) uint64 {
	var field [8]byte
	copy(field[:], h.take(1, size))
	return binary.LittleEndian.Uint64(field[:])
}

func (h *ggufHeader) uint32() uint32 { return uint32(h.unsigned(4)) }
func (h *ggufHeader) uint64() uint64 { return h.unsigned(8) }

func (h *ggufHeader) name() string {
	length := h.uint64()
	if length > maxGGUFName {
		h.fail(fmt.Errorf("a name of %d bytes is past the limit of %d", length, maxGGUFName))
	}
	return string(h.take(length, 1))
}

func (h *ggufHeader) checkVersion() {
	switch version := h.uint32(); {
	case bits.ReverseBytes32(version) == 3:
		h.fail(errors.New("the file is big-endian, want little-endian"))
	case version != 2 && version != 3:
		h.fail(fmt.Errorf("found GGUF version %d, want 2 or 3", version))
	}
}

func (h *ggufHeader) metadata(pairs uint64) map[string]value {
	metadata := map[string]value{}
	for ; pairs > 0 && h.err == nil; pairs-- {
		key := h.name()
		if h.err != nil {
			break
		}
		if _, repeated := metadata[key]; repeated {
			h.fail(errors.New("the header lists it twice"))
		}
		if metadata[key] = h.value(); h.err != nil {
			h.err = keyError(key, h.err)
		}
	}
	return metadata
}

func (h *ggufHeader) value() value {
	v := value{typ: valueType(h.uint32()), count: 1}
	if v.typ == arrayValue {
		v = value{list: true, typ: valueType(h.uint32()), count: h.uint64()}
	}
	start := h.rest
	h.skipValues(v.typ, v.count, 1)
	// Nothing that a File hands out may point into its mapping.
	v.data = slices.Clone(start[:len(start)-len(h.rest)])
	return v
}

func (h *ggufHeader) alignment(metadata map[string]value) int64 {
	v, given := metadata[alignmentKey]
	if !given || h.err != nil {
		return defaultAlignment
	}
	if v.typ != uint32Value || v.list || binary.LittleEndian.Uint32(v.data) == 0 {
		h.fail(fmt.Errorf("%s must be a positive uint32", alignmentKey))
		return defaultAlignment
	}
	return int64(binary.LittleEndian.Uint32(v.data))
}

func (h *ggufHeader) skipValues(typ valueType, count uint64, depth int) {
	if typ >= valueType(len(valueTypes)) {
		h.fail(fmt.Errorf("it has a value of the unknown type %d", typ))
		return
	}
	if size := valueTypes[typ].size; size > 0 {
		h.take(count, size)
		return
	}
	for ; count > 0 && h.err == nil; count-- {
		switch {
		case typ == stringValue:
			h.take(h.uint64(), 1)
		case depth == maxGGUFNesting:
			h.fail(fmt.Errorf("its arrays nest past the limit of %d", maxGGUFNesting))
		default:
			element, length := valueType(h.uint32()), h.uint64()
			h.skipValues(element, length, depth+1)
		}
	}
}

func (h *ggufHeader) entry() ggufEntry {
	e := ggufEntry{name: h.name()}
	if h.err != nil {
		return e
	}
	rank := h.uint32()
	if rank > maxGGUFRank {
		h.fail(fmt.Errorf("%d axes are past the limit of %d", rank, maxGGUFRank))
	}
	for ; rank > 0 && h.err == nil; rank-- {
		e.extents = append(e.extents, h.uint64())
	}
	// The file lists the fastest axis first.
	slices.Reverse(e.extents)
	typ := h.uint32()
	e.typeName = cmp.Or(ggmlTypes[typ], fmt.Sprint("ggml type ", typ))
	if e.offset = h.uint64(); h.err != nil {
		h.err = Tensor{Name: e.name}.errorf("%w", h.err)
	}
	return e
}
