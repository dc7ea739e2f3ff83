package gopkg

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

func TestLoad(t *testing.T) {
	for _, test := range []struct{ name, flag, files, want string }{
		{"empty folder", "", "", "mykernels:"},
		{"module root", "", "-- go.mod --\nmodule m\n", "main:"},
		{"named", "k", "", "k:"},
		{"earlier output", "", "-- a_kiln.go --\npackage k\ntype A int\n", "k:"},
		{"renamed output", "k2", "-- a_kiln.go --\npackage k\n", "k2:"},
		{"tests alone", "", "-- a_test.go --\npackage k_test\nvar A int\n", "k:"},
		{"other name", "k", "-- a.go --\npackage j\n", "are package j, not k"},
		{"every platform", "", `-- a_windows.go --
package k
const A, B = 1, 2
func (*T[E]) M() {}
-- b_test.go --
package k
type T[E any] struct{}
-- _off.go --
package k
var Off int
-- a.go --
//go:build ignore

package tool
var Ignored int
-- broken.go --
package k
func F() { m := NewA( }
`, "k: A B F T T.M"},
	} {
		files, err := txtar.FS(txtar.Parse([]byte(test.files)))
		if err != nil {
			t.Fatal(err)
		}
		dir := filepath.Join(t.TempDir(), "My-Kernels")
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		var got string
		if p, err := Load(dir, test.flag, "a_kiln.go"); err != nil {
			got = err.Error()
		} else {
			got = strings.Join(append([]string{" " + p.Name + ":"}, slices.Sorted(maps.Keys(p.Declared))...), " ")
		}
		if !strings.HasSuffix(got, " "+test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
