package origin

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/files/gopkg"
)

// A call is a file that a go:generate line names, with the stem that its output has if it is a spec.
type call struct{ path, stem string }

func callsIn(dir string) (calls []call) {
	lines, _ := gopkg.GenerateLines(dir)
	for _, words := range lines {
		for i := range words {
			words[i] = os.ExpandEnv(words[i])
		}
		for _, word := range words {
			path := filepath.FromSlash(word)
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			if exists(path) {
				calls = append(calls, call{path, cmp.Or(stemFlag(words), gocode.Stem(path))})
			}
		}
	}
	return calls
}

// stemFlag returns the value of -stem on a command line, in any form that package flag takes.
func stemFlag(words []string) (stem string) {
	for i, word := range words {
		switch name, value, joined := strings.Cut(word, "="); {
		case name != "-stem" && name != "--stem":
		case joined:
			stem = value
		case i+1 < len(words):
			stem = words[i+1]
		}
	}
	return stem
}
