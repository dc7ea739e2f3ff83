package diag

import (
	"fmt"
	"strings"
)

// DidYouMean returns "; did you mean NAME?" for the known name nearest to word, or "" if none is near.
// Of equally near names the first wins.
func DidYouMean(word string, known []string) string {
	name, edits := nearest(word, known)
	if name == "" || edits > max(1, (len(word)+1)/3) || edits >= max(len(word), len(name)) {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", name)
}

// Suggest is DidYouMean, but falls back on naming the nearest known name however far it is.
func Suggest(word string, known []string) string {
	if hint := DidYouMean(word, known); hint != "" {
		return hint
	}
	if name, _ := nearest(word, known); name != "" {
		return "; the nearest known name is " + name
	}
	return ""
}

// nearest returns the known name, other than word, that takes the fewest edits to reach from word, and their number.
// Changes of case are free.
func nearest(word string, known []string) (name string, edits int) {
	lower := strings.ToLower(word)
	for _, candidate := range known {
		if candidate == word || name != "" && max(len(candidate)-len(word), len(word)-len(candidate)) >= edits {
			continue
		}
		if d := distance(lower, strings.ToLower(candidate)); name == "" || d < edits {
			name, edits = candidate, d
		}
	}
	return name, edits
}

// distance counts insertions, deletions, replacements and swaps of neighbours, in the first bytes of a and b.
func distance(a, b string) int {
	const longest = 48
	a, b = a[:min(len(a), longest)], b[:min(len(b), longest)]
	var rows [3][longest + 1]int
	older, old, row := &rows[0], &rows[1], &rows[2]
	for j := range len(b) + 1 {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
