package syntax

import (
	"go/token"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// A source is a spec's text, with the means to find YAML's nodes in it.
type source struct {
	text string
	file *token.File
	// columns has the offset of each character of the lines asked for so far; nil for a line of ASCII.
	columns map[int][]int32
}

func newSource(files *token.FileSet, filename, text string) *source {
	file := files.AddFile(filename, -1, len(text))
	file.SetLinesForContent([]byte(text))
	return &source{text: text, file: file, columns: map[int][]int32{}}
}

// line returns the text of a line and its offset.
func (s *source) line(n int) (string, int) {
	if n < 1 || n > s.file.LineCount() {
		return "", len(s.text)
	}
	start, end := s.file.Offset(s.file.LineStart(n)), len(s.text)
	if n < s.file.LineCount() {
		end = s.file.Offset(s.file.LineStart(n + 1))
	}
	return s.text[start:end], start
}

// offset finds a position of YAML's, whose columns count characters.
func (s *source) offset(line, column int) int {
	text, start := s.line(line)
	columns, ok := s.columns[line]
	if !ok {
		if utf8.RuneCountInString(text) != len(text) {
			for at := range text {
				columns = append(columns, int32(at))
			}
		}
		s.columns[line] = columns
	}
	column = max(column-1, 0)
	switch {
	case columns == nil:
		return start + min(column, len(text))
	case column < len(columns):
		return start + int(columns[column])
	}
	return start + len(text)
}

func (s *source) pos(n *yaml.Node) token.Pos { return s.file.Pos(s.offset(n.Line, n.Column)) }

// content returns the offset of what follows n's anchor, if it has one.
func (s *source) content(n *yaml.Node) int {
	at := s.offset(n.Line, n.Column)
	if n.Anchor == "" || !strings.HasPrefix(s.text[at:], "&"+n.Anchor) {
		return at
	}
	at += 1 + len(n.Anchor)
	for at < len(s.text) {
		switch {
		case isSpace(s.text[at]):
			at++
		case s.text[at] == '#':
			at = s.lineEnd(at)
		default:
			return at
		}
	}
	return at
}

func (s *source) lineEnd(at int) int {
	if n := strings.IndexByte(s.text[at:], '\n'); n >= 0 {
		return at + n
	}
	return len(s.text)
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

// A scalar is the value of a YAML scalar, and where each of its bytes came from.
type scalar struct {
	*source
	value string
	start int
	// offsets has an entry for each byte of value and for its end; nil if value stands at start as it is.
	offsets []int32
}

func (s scalar) at(i int) token.Pos {
	if s.offsets == nil {
		return s.file.Pos(s.start + i)
	}
	return s.file.Pos(int(s.offsets[i]))
}

// scalar aligns n's value with the text. Apart from quoting, YAML changes only white space,
// so the other bytes pair up in order.
func (s *source) scalar(n *yaml.Node) scalar {
	at := s.content(n)
	switch {
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at = s.lineEnd(at)
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		at = min(at+1, len(s.text))
	case strings.HasPrefix(s.text[at:], n.Value):
		return scalar{source: s, value: n.Value, start: at}
	}
	offsets := make([]int32, 0, len(n.Value)+1)
	for _, r := range n.Value {
		start := at
		if r >= utf8.RuneSelf || !isSpace(byte(r)) {
			start = s.skipSpace(at, n.Style)
			at = min(start+s.width(start, n.Style), len(s.text))
		}
		for range utf8.RuneLen(r) {
			offsets = append(offsets, int32(start))
		}
	}
	return scalar{source: s, value: n.Value, offsets: append(offsets, int32(at))}
}

// bytes returns a scalar's value in UTF-8, except that the escape \xNN is the byte NN. To YAML it is a character.
func (s *source) bytes(n *yaml.Node) []byte {
	if n.Style&yaml.DoubleQuotedStyle == 0 {
		return []byte(n.Value)
	}
	var bytes []byte
	offsets := s.scalar(n).offsets
	for i, r := range n.Value {
		if r >= utf8.RuneSelf && strings.HasPrefix(s.text[offsets[i]:], `\x`) {
			bytes = append(bytes, byte(r))
		} else {
			bytes = utf8.AppendRune(bytes, r)
		}
	}
	return bytes
}

func (s *source) skipSpace(at int, style yaml.Style) int {
	for at < len(s.text) {
		switch rest := s.text[at:]; {
		case isSpace(rest[0]):
			at++
		case style&yaml.DoubleQuotedStyle != 0 && len(rest) > 1 && rest[0] == '\\' && escapesSpace(rest[1:]):
			at += s.width(at, style)
		default:
			return at
		}
	}
	return len(s.text)
}

func escapesSpace(escape string) bool {
	if digits := hexDigits[escape[0]]; digits > 0 && len(escape) > digits {
		code := strings.ToLower(strings.TrimLeft(escape[1:1+digits], "0"))
		return code == "9" || code == "a" || code == "20"
	}
	return isSpace(escape[0]) || escape[0] == 'n' || escape[0] == 't'
}

var hexDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}

// width returns how many bytes at an offset spell one character.
func (s *source) width(at int, style yaml.Style) int {
	rest := s.text[at:]
	switch {
	case style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(rest, "''"):
		return 2
	case style&yaml.DoubleQuotedStyle != 0 && len(rest) > 1 && rest[0] == '\\':
		return 2 + hexDigits[rest[1]]
	}
	_, width := utf8.DecodeRuneInString(rest)
	return width
}
