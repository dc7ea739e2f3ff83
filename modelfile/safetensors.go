package modelfile

import (
	"bytes"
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

func isSafetensors(file []byte) bool { return len(file) > 8 && file[8] == '{' }

func parseSafetensors(file []byte) (header, error) {
	length, rest := binary.LittleEndian.Uint64(file), file[8:]
	switch {
	case length > maxSafetensorsHeader:
		return header{}, fmt.Errorf("a header of %d bytes is past the limit of %d", length, maxSafetensorsHeader)
	case int(length) > len(rest):
		return header{}, errCutOff
	}
	data := section{8 + int64(length), int64(len(rest)) - int64(length)}
	h, err := decodeSafetensors(json.NewDecoder(bytes.NewReader(rest[:length])), data)
	if err != nil {
		return header{}, err
	}
	return h, checkDistinct(h.tensors)
}

// decodeSafetensors takes the members one by one, since a map would hide a repeated name.
func decodeSafetensors(object *json.Decoder, data section) (h header, err error) {
	malformed := func(err error) error { return fmt.Errorf("the header is not valid JSON: %w", err) }
	if _, err := object.Token(); err != nil {
		return h, malformed(err)
	}
	for object.More() {
		key, err := object.Token()
		if err != nil {
			return h, malformed(err)
		}
		var member json.RawMessage
		if err := object.Decode(&member); err != nil {
			return h, malformed(err)
		}
		name, _ := key.(string)
		if name == "__metadata__" {
			h.metadata = decodeTexts(member)
			continue
		}
		t, err := decodeSafetensor(name, member, data)
		if err != nil {
			return h, err
		}
		h.tensors = append(h.tensors, t)
	}
	if _, err := object.Token(); err != nil {
		return h, malformed(err)
	}
	if _, err := object.Token(); err != io.EOF {
		return h, malformed(errors.New("more follows its object; its length may be wrong"))
	}
	return h, nil
}

// decodeTexts reads the metadata, in which the format allows only strings. Any other value is kept as its JSON.
func decodeTexts(object json.RawMessage) map[string]value {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	metadata := map[string]value{}
	for key, member := range members {
		var text string
		if json.Unmarshal(member, &text) != nil {
			text = string(member)
		}
		metadata[key] = textValue(text)
	}
	return metadata
}

func decodeSafetensor(name string, member json.RawMessage, data section) (stored, error) {
	var entry safetensorsEntry
	if err := json.Unmarshal(member, &entry); err != nil || entry.Dtype == "" || entry.Shape == nil || len(entry.Offsets) != 2 {
		return stored{}, Tensor{Name: name}.errorf("want a dtype, and a shape and two data_offsets of whole numbers from 0")
	}
	begin, end := entry.Offsets[0], entry.Offsets[1]
	t, err := data.place(name, entry.Dtype, entry.Shape, begin)
	if err == nil && t.Type != 0 && end-begin != uint64(t.size) {
		return stored{}, t.errorf("its data_offsets are %d and %d, but its %s elements of shape %v take %d bytes", begin, end, t.TypeName, t.Shape, t.size)
	}
	return t, err
}
