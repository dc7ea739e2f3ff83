// Package specfile reads specs and their imports, and finds the files that go with them.
package specfile

import (
	"path/filepath"

	"github.com/kiln/kiln/gen/internal/front/syntax"
	"github.com/kiln/kiln/gen/internal/tune"
	"github.com/kiln/kiln/internal/textfile"
)

// Read returns at most one byte more than a spec may have, so that a file of any size is refused at once.
func Read(path string) ([]byte, error) { return textfile.ReadAtMost(path, syntax.MaxSize) }

// TuningPath returns where a spec's tuning file lies. Each stem that the spec is given has its own, since its kernels differ.
func TuningPath(spec, stem string) string {
	if stem != "" {
		spec = filepath.Join(filepath.Dir(spec), stem+".yaml")
	}
	return tune.Path(spec)
}
