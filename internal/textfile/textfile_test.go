package textfile

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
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
		"clean":         clean,
		"bom":           "\ufeff" + clean,
		"two boms":      "\ufeff\ufeff" + clean,
		"crlf":          crlf,
		"cr":            strings.ReplaceAll(clean, "\n", "\r"),
		"utf-16le":      encodeUTF16("\ufeff"+crlf, binary.LittleEndian),
		"utf-16be":      encodeUTF16("\ufeff"+clean, binary.BigEndian),
		"bare utf-16le": encodeUTF16(clean, binary.LittleEndian),
		"bare utf-16be": encodeUTF16(crlf, binary.BigEndian),
	} {
		if got, err := Decode([]byte(data)); got != clean || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for _, c := range []struct {
		data, reason string
		line, column int
	}{
		{"a\r\ncaf\xe9\n", "0xe9 is not valid UTF-8", 2, 4},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "UTF-32", 1, 1},
		{"ab\x00", "NUL", 1, 3},
		{"\xff\xfea\x00\n\x00b", "middle of a character", 2, 1},
		{"a\x00\x00\xd8b\x00", "not valid UTF-16", 1, 2},
	} {
		_, err := Decode([]byte(c.data))
		e, ok := errors.AsType[*Error](err)
		if !ok || e.Line != c.line || e.Column != c.column || !strings.Contains(e.Reason, c.reason) {
			t.Errorf("%q: got %#v, want %d:%d: %s", c.data, err, c.line, c.column, c.reason)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"))
	f.Add([]byte("\xef\xbb\xbfa\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(data)
		if err != nil {
			return
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			t.Fatalf("%q is not clean", text)
		}
		if again, err := Decode([]byte(text)); again != text || err != nil {
			t.Fatalf("clean text %q became %q, %v", text, again, err)
		}
	})
}
