package origin

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kiln/kiln/gen/internal/back/gocode"
	"github.com/kiln/kiln/gen/internal/files/output"
)

// maxSearched bounds the files and folders of a project that are looked at.
const maxSearched = 200_000

// A finder looks for the specs of a folder by name. It lists files when first asked, and passes over what it cannot read.
type finder struct {
	// calls has the files that the go:generate lines in the folder and in the current one name.
	calls func() []call
	// own has those, and the files in the folder.
	own func() []string
	// beside has the files next to the specs of this call, and project those of the whole project.
	beside, project func() []string
}

func newFinder(dir string, specs []string) finder {
	calls := sync.OnceValue(func() []call { return append(callsIn(dir), callsIn(".")...) })
	return finder{
		calls: calls,
		own: sync.OnceValue(func() []string {
			paths := filesIn(dir)
			for _, c := range calls() {
				paths = append(paths, c.path)
			}
			return paths
		}),
		beside: sync.OnceValue(func() (paths []string) {
			for _, spec := range specs {
				paths = append(paths, filesIn(filepath.Dir(spec))...)
			}
			return paths
		}),
		project: sync.OnceValue(func() []string { return filesUnder(projectRoot(dir, specs)) }),
	}
}

// find is findAll, but spares the search of the project if there is a nearer file.
func (f finder) find(name string) []string {
	if near := f.findNear(name); len(near) > 0 {
		return near
	}
	return f.findAll(name)
}

func (f finder) findNear(name string) []string {
	return slices.Concat(named(f.own(), name), named(f.beside(), name))
}

// findAll returns the files that output calls by this name, each once, and nearest first.
func (f finder) findAll(name string) (paths []string) {
	// A spec with its output beside it belongs to that package.
	far := slices.DeleteFunc(named(f.project(), name), func(path string) bool {
		return exists(filepath.Join(filepath.Dir(path), output.GoFile(gocode.Stem(path))))
	})
	for _, path := range append(f.findNear(name), far...) {
		if !slices.ContainsFunc(paths, func(other string) bool { return sameFile(path, other) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// belongs reports whether a spec lies in the folder, or a go:generate line names it.
func (f finder) belongs(spec string) bool {
	return slices.ContainsFunc(named(f.own(), output.SpecName(spec)), func(path string) bool { return sameFile(path, spec) })
}

func named(paths []string, name string) (matches []string) {
	for _, path := range paths {
		if output.SpecName(path) == name {
			matches = append(matches, path)
		}
	}
	return matches
}

func filesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		paths = append(paths, filepath.Join(dir, e.Name()))
	}
	return paths
}

func filesUnder(root string) (paths []string) {
	searched := 0
	// The visit returns no errors, so neither does the walk.
	_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		searched++
		switch {
		case searched > maxSearched:
			return fs.SkipAll
		case err != nil || path == root:
		case !e.IsDir():
			paths = append(paths, path)
		case strings.HasPrefix(e.Name(), ".") || e.Name() == "node_modules":
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

// projectRoot returns the Git repository or else the module that holds dir.
// Without either, it is the innermost folder that holds dir and the specs, or the current one if that does.
func projectRoot(dir string, specs []string) string {
	dir = absolute(dir)
	for _, marker := range []string{".git", "go.mod"} {
		if root, ok := climb(dir, func(parent string) bool { return exists(filepath.Join(parent, marker)) }); ok {
			return root
		}
	}
	held := slices.Clone(specs)
	if holds(absolute("."), dir) {
		held = append(held, ".")
	}
	if root, ok := climb(dir, func(parent string) bool {
		return !slices.ContainsFunc(held, func(path string) bool { return !holds(parent, absolute(path)) })
	}); ok {
		return root
	}
	return dir
}

// climb returns the innermost of dir and its parents that is accepted. The root of the file system is no project.
func climb(dir string, accept func(string) bool) (string, bool) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if accept(dir) {
			return dir, true
		}
	}
	return "", false
}

func holds(dir, path string) bool {
	inner, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(inner)
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
