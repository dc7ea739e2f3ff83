// Package textfile turns text, as editors and spreadsheets save it, into clean UTF-8.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An Error says where and why data is not text that Decode can read.
type Error struct {
	Line, Column int // from 1; the column counts bytes of the decoded line
	Reason       string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 with LF line ends and no byte order mark. It reads UTF-8 and UTF-16,
// with or without a mark. Anything else is an *Error: guessing a code page could misread silently.
func Decode(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return "", errorAfter("", "the file is UTF-32; save it as UTF-8")
	}
	text := string(data)
	if order := utf16Order(data); order != nil {
		var err error
		if text, err = decodeUTF16(data, order); err != nil {
			return "", err
		}
	}
	// Some tools add a mark to a file that has one already.
	text = strings.TrimLeft(text, "\ufeff")
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", errorAfter(text[:at], "the file has a NUL byte, so it is binary or in an unknown encoding; save it as UTF-8 text")
	}
	if !utf8.ValidString(text) {
		at := firstInvalid(text)
		return "", errorAfter(text[:at], fmt.Sprintf("byte %#02x is not valid UTF-8; save the file with the encoding UTF-8", text[at]))
	}
	if strings.Contains(text, "\r") {
		text = newlines.Replace(text)
	}
	return text, nil
}

// utf16Order returns nil unless data is UTF-16. Without a mark, it relies on the first character being Latin.
func utf16Order(data []byte) binary.ByteOrder {
	if len(data) < 2 {
		return nil
	}
	switch a, b := data[0], data[1]; {
	case a == 0xff && b == 0xfe, a != 0 && b == 0:
		return binary.LittleEndian
	case a == 0xfe && b == 0xff, a == 0 && b != 0:
		return binary.BigEndian
	}
	return nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	var text strings.Builder
	text.Grow(len(data) / 2)
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			data = data[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return "", errorAfter(text.String(), "the file is not valid UTF-16; save it as UTF-8")
			}
		}
		text.WriteRune(r)
	}
	if len(data) > 0 {
		return "", errorAfter(text.String(), "the file looks like UTF-16 but ends in the middle of a character; save it as UTF-8")
	}
	return text.String(), nil
}

func firstInvalid(text string) int {
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
			return at
		}
	}
	return len(text)
}

func errorAfter(before, reason string) error {
	before = newlines.Replace(before)
	return &Error{
		Line:   1 + strings.Count(before, "\n"),
		Column: len(before) - strings.LastIndexByte(before, '\n'),
		Reason: reason,
	}
}
