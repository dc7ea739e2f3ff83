package modelfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxSafetensorsHeader is the limit that the format sets.
const maxSafetensorsHeader = 100_000_000

// A safetensorsEntry is a member of the header, which is a JSON object after its length in eight bytes.
type safetensorsEntry struct {
	Dtype   string   `json:"dtype"`
	Shape   []uint64 `json:"shape"`
	Offsets []uint64 `json:"data_offsets"`
}

// Safetensors lists the tensors of a .safetensors file of the given size.
func Safetensors(r io.ReaderAt, size int64) ([]Tensor, error) {
	var start [9]byte
	if _, err := io.ReadFull(io.NewSectionReader(r, 0, size), start[:]); err != nil {
		return nil, headerError(err)
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[8] != '{':
		return nil, fmt.Errorf("found %q at its start, want the header of a safetensors file", start)
	case length > maxSafetensorsHeader:
		return nil, fmt.Errorf("a header of %d bytes is past the limit of %d", length, maxSafetensorsHeader)
	case int64(length) > size-8:
		return nil, errCutOff
	}
	data := section{8 + int64(length), size - 8 - int64(length)}
	tensors, err := decodeSafetensors(json.NewDecoder(io.NewSectionReader(r, 8, int64(length))), data)
	if err != nil {
		return nil, err
	}
	return tensors, checkDistinct(tensors)
}

// decodeSafetensors takes the members one by one, since a map would hide a repeated name.
func decodeSafetensors(header *json.Decoder, data section) (tensors []Tensor, err error) {
	malformed := func(err error) error { return fmt.Errorf("the header is not valid JSON: %w", err) }
	if _, err := header.Token(); err != nil {
		return nil, malformed(err)
	}
	for header.More() {
		key, err := header.Token()
		if err != nil {
			return nil, malformed(err)
		}
		var member json.RawMessage
		if err := header.Decode(&member); err != nil {
			return nil, malformed(err)
		}
		if name, _ := key.(string); name != "__metadata__" {
			t, err := decodeSafetensor(name, member, data)
			if err != nil {
				return nil, err
			}
			tensors = append(tensors, t)
		}
	}
	if _, err := header.Token(); err != nil {
		return nil, malformed(err)
	}
	if _, err := header.Token(); err != io.EOF {
		return nil, malformed(errors.New("more follows its object; its length may be wrong"))
	}
	return tensors, nil
}

func decodeSafetensor(name string, member json.RawMessage, data section) (Tensor, error) {
	var entry safetensorsEntry
	if err := json.Unmarshal(member, &entry); err != nil || entry.Dtype == "" || entry.Shape == nil || len(entry.Offsets) != 2 {
		return Tensor{}, Tensor{Name: name}.errorf("want a dtype, and a shape and two data_offsets of whole numbers from 0")
	}
	begin, end := entry.Offsets[0], entry.Offsets[1]
	t, err := data.place(name, entry.Dtype, entry.Shape, begin)
	if err == nil && t.Type != 0 && end-begin != uint64(t.Size) {
		return Tensor{}, t.errorf("its data_offsets are %d and %d, but its %s elements of shape %v take %d bytes", begin, end, t.TypeName, t.Shape, t.Size)
	}
	return t, err
}
