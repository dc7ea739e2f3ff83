package sparse_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The command's readers use golang.org/x/text, and this package's reader is where it could get into users' programs.
func TestRuntimeNeedsOnlyPurego(t *testing.T) {
	modules, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for module := range strings.FieldsSeq(string(modules)) {
		if module != "github.com/ebitengine/purego" {
			t.Errorf("runtime/ imports a package of %s", module)
		}
	}
}
