package textfile

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestDecode(t *testing.T) {
	const clean = "a: é\nb: 😀\ufffd\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, data := range map[string]string{
		"clean":    clean,
		"bom":      "\ufeff" + clean,
		"crlf":     crlf,
		"cr":       strings.ReplaceAll(clean, "\n", "\r"),
		"utf-16le": encodeUTF16("\ufeff"+crlf, binary.LittleEndian),
		"utf-16be": encodeUTF16("\ufeff"+clean, binary.BigEndian),
	} {
		if got := Decode([]byte(data)); got != clean {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDecodeKeepsOtherBytes(t *testing.T) {
	for _, data := range []string{"", "a", "\xff", "caf\xe9\n"} {
		if got := Decode([]byte(data)); got != data {
			t.Errorf("%q became %q", data, got)
		}
	}
}
