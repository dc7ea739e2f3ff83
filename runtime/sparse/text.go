package sparse

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText does what internal/textfile does, with the standard library alone.
// All generated code links this package, and must not need golang.org/x/text.
func decodeText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return newlines.Replace(strings.TrimPrefix(string(data), "\ufeff"))
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = order.Uint16(data[2+2*i:])
	}
	return newlines.Replace(string(utf16.Decode(units)))
}
