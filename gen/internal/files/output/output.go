// Package output compares generated files with a folder, and brings the folder up to date.
//
// A spec with the stem S owns S_kiln.go, S_kiln_test.go and the files in S_kiln/, if they bear kiln's mark.
// Nothing else is ever replaced or removed.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/files/atomicfile"
)

const suffix = "_kiln"

// GoFile returns the name of a spec's Go file.
func GoFile(stem string) string { return Folder(stem) + ".go" }

// TestFile returns the name of a spec's generated test.
func TestFile(stem string) string { return Folder(stem) + "_test.go" }

// Folder returns the name of the folder of a spec's shaders.
func Folder(stem string) string { return stem + suffix }

// A State is the way in which a file is out of date.
type State string

// The states.
const (
	Missing  State = "missing"
	Changed  State = "changed"
	LeftOver State = "left over"
)

// A Change is a file to write or to remove.
type Change struct {
	Path  string
	State State
	data  []byte
}

// Compare returns what stands between dir and the files of one spec, which are keyed by their slashed paths in it.
func Compare(dir, stem string, files map[string][]byte) (changes []Change, err error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		old, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			changes = append(changes, Change{path, Missing, files[name]})
		case err != nil:
			return nil, err
		case Same(name, old, files[name]):
		case isForeign(name, old):
			return nil, fmt.Errorf("%s is a file that kiln did not write, and would be replaced; move it, delete it or rename the spec", path)
		default:
			changes = append(changes, Change{path, Changed, files[name]})
		}
	}
	for _, name := range candidates(dir, stem) {
		if _, wanted := files[name]; wanted {
			continue
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		if old, err := os.ReadFile(path); err == nil && marked(name, old) {
			changes = append(changes, Change{Path: path, State: LeftOver})
		}
	}
	return changes, nil
}

func isGo(name string) bool    { return strings.HasSuffix(name, ".go") }
func isSPIRV(name string) bool { return strings.HasSuffix(name, ".spv") }

// Same reports whether two versions of a file are equal, but for the line ends that Git gives text on Windows.
func Same(name string, old, data []byte) bool {
	return bytes.Equal(old, data) || !isSPIRV(name) && bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), data)
}

// candidates returns the plain files that a spec with this stem may have written.
func candidates(dir, stem string) (names []string) {
	// A folder that cannot be read shows nothing that is provably kiln's.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		name := e.Name()
		isStaged := strings.HasSuffix(name, atomicfile.Staged) && (strings.HasPrefix(name, "."+GoFile(stem)+".") || strings.HasPrefix(name, "."+TestFile(stem)+"."))
		if e.Type().IsRegular() && (name == TestFile(stem) || isStaged) {
			names = append(names, name)
		}
	}
	entries, _ = os.ReadDir(filepath.Join(dir, Folder(stem)))
	for _, e := range entries {
		if e.Type().IsRegular() {
			names = append(names, Folder(stem)+"/"+e.Name())
		}
	}
	return names
}

// Apply makes the changes. It writes every file under another name, renames the shaders, then the Go files, and last removes
// what is left over. A SPIR-V file is named after its source, so a package builds and is whole wherever this stops.
func Apply(changes []Change) error {
	var shaders, code, stale []Change
	for _, c := range changes {
		switch {
		case c.State == LeftOver:
			stale = append(stale, c)
		case isGo(c.Path):
			code = append(code, c)
		default:
			shaders = append(shaders, c)
		}
	}
	var writes []atomicfile.File
	for _, c := range append(shaders, code...) {
		if err := os.MkdirAll(filepath.Dir(c.Path), 0o777); err != nil {
			return err
		}
		writes = append(writes, atomicfile.File{Path: c.Path, Data: bytes.NewReader(c.data)})
	}
	if err := atomicfile.Write(writes...); err != nil {
		return err
	}
	for _, c := range stale {
		if err := os.Remove(c.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
