package gocode

import (
	"path"
	"strings"

	"github.com/dave/jennifer/jen"
)

// The width that lines keep to, in columns, where they can be broken at all.
const (
	lineWidth = 120
	tabWidth  = 4
)

// A term is a Go expression that knows its width, so that it can be broken into lines.
type term struct {
	// head is the whole expression, or what stands before its bracket.
	head        jen.Code
	open, close string
	elements    []term
	// width is that of all this on one line.
	width int
	// tall says that the term never shares a line, and nor do its elements.
	tall bool
	// An element may have a key, and a comment above it.
	key, note string
}

func word(text string) term { return term{head: jen.Id(text), width: len(text)} }

func qualified(importPath, name string) term {
	return term{head: jen.Qual(importPath, name), width: len(path.Base(importPath)) + len(".") + len(name)}
}

func (t term) prefixed(prefix string) term {
	t.head, t.width = jen.Id(prefix).Add(t.head), len(prefix)+t.width
	return t
}

// bracket returns a call or a composite literal.
func bracket(head term, open, close string, elements ...term) term {
	t := term{head: head.head, open: open, close: close, elements: elements, width: head.width + len(open) + len(close)}
	for i, e := range elements {
		t.width += e.keyWidth() + e.width
		if i > 0 {
			t.width += len(", ")
		}
		t.tall = t.tall || e.tall || e.note != ""
	}
	return t
}

func call(function term, args ...term) term { return bracket(function, "(", ")", args...) }

func (t term) keyWidth() int {
	if t.key == "" {
		return 0
	}
	return len(t.key) + len(": ")
}

func (t term) keyed(value jen.Code) jen.Code {
	if t.key == "" {
		return value
	}
	return jen.Id(t.key).Op(":").Add(value)
}

// flat returns t with no place left to break it.
func (t term) flat() term {
	if t.open == "" {
		return t
	}
	elements := make([]jen.Code, len(t.elements))
	for i, e := range t.elements {
		elements[i] = e.keyed(e.flat().head)
	}
	return term{head: jen.Add(t.head).Custom(jen.Options{Open: t.open, Close: t.close, Separator: ","}, elements...), width: t.width}
}

// layout returns t for a line that starts with so many tabs, and then so many columns of other text.
// If t does not fit there, its elements fill the lines below.
func (t term) layout(tabs, lead int) jen.Code {
	if t.open == "" || t.fits(tabs, lead) {
		return t.flat().head
	}
	// gofmt aligns the values of the keys that start lines.
	keyColumn := 0
	for _, e := range t.elements {
		keyColumn = max(keyColumn, e.keyWidth())
	}
	tabs++
	code, column := jen.Add(t.head).Op(t.open), lineWidth
	for _, e := range t.elements {
		lead := column + len(" ") + e.keyWidth()
		if t.tall || !e.fits(tabs, lead) {
			lead = keyColumn
			code.Line().Add(commentLines(e.note, tabs))
		}
		code.Add(e.keyed(e.layout(tabs, lead))).Op(",")
		// After an element that was broken, this is past the end of the line.
		column = lead + e.width + len(",")
	}
	return code.Line().Op(t.close)
}

func (t term) fits(tabs, lead int) bool {
	return !t.tall && tabs*tabWidth+lead+t.width+len(",") <= lineWidth
}

// commentLines returns text as whole lines of comment after so many tabs.
func commentLines(text string, tabs int) jen.Code {
	code := jen.Null()
	for _, line := range wrap(text, lineWidth-tabs*tabWidth-len("// ")) {
		code.Add(comment("%s", line)).Line()
	}
	return code
}

// wrap cuts text after spaces, into pieces that are wider than width only if one word is.
func wrap(text string, width int) (pieces []string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if last := len(pieces) - 1; last >= 0 && len(pieces[last])+len(word) <= width {
			pieces[last] += word
		} else if word != "" {
			pieces = append(pieces, word)
		}
	}
	return pieces
}
