package gocode

import (
	"fmt"
	"go/token"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kiln/kiln/gen/internal/front/check"
)

// Stem returns a file's name without its extension, in a form that the go command builds and embeds. A dot
// becomes an underscore too, since go reads the platform of x_windows.v2_kiln.go from before the first.
func Stem(path string) string {
	base := filepath.Base(path)
	stem := strings.TrimLeft(keepWords(strings.TrimSuffix(base, filepath.Ext(base)), "-"), "_-")
	if stem == "" {
		return "spec"
	}
	return stem
}

// CheckStem refuses a stem that is given in place of a file's, unless it is in the form that Stem returns.
func CheckStem(stem string) error {
	if clean := Stem(stem + ".yaml"); clean != stem {
		return fmt.Errorf("the stem %q must be letters, digits, _ and -, and start with a letter or a digit, as %q does", stem, clean)
	}
	return nil
}

// TypeName returns the name of the generated type: box-blur gives BoxBlur, and 2d gives X2d.
func TypeName(stem string) string { return check.GoName(keepWords(stem, "")) }

// keepWords replaces all but letters, digits and the given others with underscores.
func keepWords(text, others string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || '0' <= r && r <= '9' || strings.ContainsRune(others, r) {
			return r
		}
		return '_'
	}, text)
}

func unexported(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	return string(unicode.ToLower(first)) + name[size:]
}

// A scope is a set of Go names that are in use.
type scope map[string]bool

// fresh takes name, or a numbered form of it. It is for names that the language does not promise.
func (s scope) fresh(name string) string {
	free := name
	for n := 2; s[free] || token.IsKeyword(free); n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	s[free] = true
	return free
}
