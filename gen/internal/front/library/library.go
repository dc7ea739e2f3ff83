// Package library holds the standard imports, which are written in kiln's own language.
//
// docs/library.md is made from their comments. Names that start with an underscore are helpers, and are left out of it.
package library

import (
	_ "embed"
	"maps"
	"slices"
)

var (
	//go:embed nn.yaml
	nn string
	//go:embed random.yaml
	random string

	sources = map[string]string{"nn": nn, "random": random}
)

// Source returns the text of a standard import.
func Source(name string) ([]byte, bool) {
	text, ok := sources[name]
	return []byte(text), ok
}

// Names lists the standard imports in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(sources)) }
