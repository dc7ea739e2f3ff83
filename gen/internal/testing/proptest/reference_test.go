package proptest_test

import (
	"embed"
	"io/fs"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/testing/proptest"
)

//go:embed testdata
var testdata embed.FS

// fixtures returns the stems of the cases under testdata.
func fixtures(t *testing.T) []string {
	paths, err := fs.Glob(testdata, "testdata/*/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, ".yaml")
	}
	return paths
}

// eachFixture runs test in parallel on the fixtures that are long, or on the others.
func eachFixture(t *testing.T, long bool, test func(*testing.T, *proptest.Case)) {
	for _, stem := range fixtures(t) {
		c, err := proptest.Read(testdata, stem)
		if err != nil {
			t.Fatalf("%s: %v", stem, err)
		}
		if c.Long != long {
			continue
		}
		t.Run(strings.TrimPrefix(stem, "testdata/"), func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func TestFixturesOnReference(t *testing.T) {
	eachFixture(t, false, func(t *testing.T, c *proptest.Case) {
		if err := c.Judge(c.Reference(t.Context())); err != nil {
			t.Error(err)
		}
	})
}
