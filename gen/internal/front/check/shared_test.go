package check_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
)

// sharedSpecs returns the conformance cases and workloads that lie beside the repository.
func sharedSpecs(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("../../../../../shared/*/*/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Skip("../shared is not beside the repository")
	}
	return paths
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSharedSpecs(t *testing.T) {
	for _, path := range sharedSpecs(t) {
		// Only the errors that a case places on a line belong to the front end.
		var want struct {
			Error []string
			Line  int
		}
		if strings.Contains(path, "cases") {
			if err := json.Unmarshal(read(t, strings.TrimSuffix(path, "yaml")+"json"), &want); err != nil {
				t.Fatal(err)
			}
		}
		_, err := check.Load("spec.yaml", read(t, path))
		switch {
		case want.Line == 0 && err == nil:
		case want.Line == 0, err == nil,
			!strings.HasPrefix(err.Error(), fmt.Sprintf("spec.yaml:%d:", want.Line)),
			slices.ContainsFunc(want.Error, func(word string) bool { return !strings.Contains(err.Error(), word) }):
			t.Errorf("%s: got %v, want %+v", path, err, want)
		}
	}
}
