package main

import (
	"cmp"
	"errors"

	"github.com/kiln/kiln/modelfile"
)

// settings reads the keys of a file's metadata that have a prefix, and keeps the first error.
type settings struct {
	file   *modelfile.File
	prefix string
	err    error
}

func (s *settings) fail(err error) { s.err = cmp.Or(s.err, err) }

func required[T modelfile.Value](s *settings, key string) T {
	value, err := modelfile.Metadata[T](s.file, s.prefix+key)
	s.fail(err)
	return value
}

func optional[T modelfile.Value](s *settings, key string, usual T) T {
	value, err := modelfile.Metadata[T](s.file, s.prefix+key)
	if errors.Is(err, modelfile.ErrNotFound) {
		return usual
	}
	s.fail(err)
	return value
}
