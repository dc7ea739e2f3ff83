package proptest_test

import (
	"embed"
	"io/fs"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/proptest"
)

//go:embed testdata
var testdata embed.FS

// eachFixture runs test on every case under testdata, in parallel.
func eachFixture(t *testing.T, test func(*testing.T, *proptest.Case)) {
	paths, err := fs.Glob(testdata, "testdata/*/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".yaml")
		t.Run(strings.TrimPrefix(stem, "testdata/"), func(t *testing.T) {
			t.Parallel()
			c, err := proptest.Read(testdata, stem)
			if err != nil {
				t.Fatal(err)
			}
			test(t, c)
		})
	}
}

func TestFixturesOnReference(t *testing.T) {
	eachFixture(t, func(t *testing.T, c *proptest.Case) {
		if err := c.Judge(c.Reference(t.Context())); err != nil {
			t.Error(err)
		}
	})
}
