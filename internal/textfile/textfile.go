// Package textfile turns text, as editors and spreadsheets save it, into UTF-8 with LF line ends.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode reads UTF-16 where a byte order mark says so, and drops the mark. Other bytes stay as they are,
// valid UTF-8 or not: the parser that follows knows whether they matter, and a replacement would hide them.
func Decode(data []byte) string {
	// Neither transformer fails. Broken UTF-16 becomes U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return newlines.Replace(string(text))
}
