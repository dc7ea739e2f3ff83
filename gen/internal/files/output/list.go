package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Entry is a Go file, a test or a folder of shaders that kiln wrote.
type Entry struct {
	Path, Stem string
	// Spec is the [SpecName] in a Go file's header. Shaders name no spec.
	Spec string
}

// List returns the output of all specs in dir, which need not exist.
func List(dir string) (found []Entry, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(dir, e.Name())
		stem := name[:max(strings.LastIndex(name, suffix), 0)]
		switch {
		case e.IsDir() && name == Folder(stem) && hasShaders(path):
			found = append(found, Entry{Path: path, Stem: stem})
		case !e.IsDir() && (name == GoFile(stem) || name == TestFile(stem)):
			data, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			if spec, ok := readMark(data); ok {
				found = append(found, Entry{path, stem, spec})
			}
		}
	}
	return found, nil
}

func hasShaders(folder string) bool {
	// What cannot be read is not provably kiln's.
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		if !e.Type().IsRegular() {
			return false
		}
		data, err := os.ReadFile(filepath.Join(folder, e.Name()))
		return err == nil && marked(e.Name(), data)
	})
}
