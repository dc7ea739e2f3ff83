package diag

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/kiln/kiln/internal/textfile"
)

// margin is how many characters of a long line show on each side of the caret.
const margin = 100

// Render writes err, and under each Error and each note in it the line that it points to and a caret.
// source returns a file as it was read, or nil. Other errors are written as they are.
func Render(w io.Writer, err error, source func(file string) []byte) {
	(&renderer{w, source, map[string][]string{}}).render(err)
}

type renderer struct {
	w      io.Writer
	source func(file string) []byte
	// lines has the files that have been decoded.
	lines map[string][]string
}

func (r *renderer) render(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			r.render(err)
		}
		return
	}
	list, ok := errors.AsType[List](err)
	if !ok {
		one, ok := errors.AsType[Error](err)
		if !ok {
			fmt.Fprintln(r.w, err)
			return
		}
		list = List{one}
	}
	for _, e := range list {
		own, notes := e.split()
		r.write("", own)
		for _, note := range notes {
			r.write("\t", note)
		}
	}
}

func (r *renderer) write(indent string, e Error) {
	fmt.Fprintln(r.w, indent+printable(e.Error()))
	file := e.Pos.Filename
	if r.lines[file] == nil {
		r.lines[file] = strings.Split(textfile.Decode(r.source(file)), "\n")
	}
	if n, lines := e.Pos.Line, r.lines[file]; n >= 1 && n <= len(lines) && strings.TrimSpace(lines[n-1]) != "" {
		writeExcerpt(r.w, lines[n-1], e.Pos.Column)
	}
}

func writeExcerpt(w io.Writer, line string, column int) {
	at := min(max(column-1, 0), len(line))
	before, after := []rune(line[:at]), []rune(line[at:])
	if len(before) > margin {
		before = append([]rune("..."), before[len(before)-margin:]...)
	}
	if len(after) > margin {
		after = append(after[:margin], []rune("...")...)
	}
	blanks := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(before))
	fmt.Fprintf(w, "\t%s\n\t%s^\n", printable(string(before)+string(after)), blanks)
}

// printable keeps a spec's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' && r != '\n' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
