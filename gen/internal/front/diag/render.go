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

// Render writes err, and under each Error in it the line of src that it points to and a caret.
// src is the spec as it was read from its file. Other errors are written as they are.
func Render(w io.Writer, err error, src []byte) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			Render(w, err, src)
		}
		return
	}
	list, ok := errors.AsType[List](err)
	if !ok {
		one, ok := errors.AsType[Error](err)
		if !ok {
			fmt.Fprintln(w, err)
			return
		}
		list = List{one}
	}
	lines := strings.Split(textfile.Decode(src), "\n")
	for _, e := range list {
		fmt.Fprintln(w, printable(e.Error()))
		if n := e.Pos.Line; n >= 1 && n <= len(lines) && strings.TrimSpace(lines[n-1]) != "" {
			writeExcerpt(w, lines[n-1], e.Pos.Column)
		}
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
