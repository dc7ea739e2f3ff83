// Package diag holds errors that point into a spec.
package diag

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/gen/internal/ir"
)

// An Error is one fault in a spec. Columns count bytes, as Go's do.
type Error struct {
	Pos ir.Pos
	Msg string
}

// Error returns "file:line:col: message".
func (e Error) Error() string {
	if e.Pos.Filename == "" && !e.Pos.IsValid() {
		return e.Msg
	}
	return e.Pos.String() + ": " + e.Msg
}

// Note returns a further line for a message, about another place.
func Note(pos ir.Pos, text string) string { return fmt.Sprintf("\n\t%s: %s", pos, text) }

var noteLine = regexp.MustCompile(`\n\t(.*?):(\d+):(\d+): (.*)`)

// split returns e without its notes, and those.
func (e Error) split() (own Error, notes []Error) {
	for _, parts := range noteLine.FindAllStringSubmatch(e.Msg, -1) {
		line, _ := strconv.Atoi(parts[2])
		column, _ := strconv.Atoi(parts[3])
		notes = append(notes, Error{ir.Pos{Filename: parts[1], Line: line, Column: column}, parts[4]})
	}
	return Error{e.Pos, noteLine.ReplaceAllString(e.Msg, "")}, notes
}

// A List is all the faults found in a spec.
type List []Error

// Addf appends an error.
func (l *List) Addf(pos ir.Pos, format string, args ...any) {
	*l = append(*l, Error{pos, fmt.Sprintf(format, args...)})
}

// Error returns one line for each error.
func (l List) Error() string {
	lines := make([]string, len(l))
	for i, e := range l {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Err returns nil for an empty list, else the list in file order and without repeats.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	seen := map[Error]bool{}
	sorted := slices.DeleteFunc(slices.Clone(l), func(e Error) bool {
		repeat := seen[e]
		seen[e] = true
		return repeat
	})
	slices.SortStableFunc(sorted, func(a, b Error) int {
		return cmp.Or(cmp.Compare(a.Pos.Filename, b.Pos.Filename), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column)
	})
	return sorted
}
