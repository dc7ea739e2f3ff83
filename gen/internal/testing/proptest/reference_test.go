package proptest_test

import (
	"embed"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/gen/internal/front/check"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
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

// The reference runs what the checker makes of a call, so it can vouch for that only against the call written out.
func TestRewritesAgreeOnReference(t *testing.T) {
	for _, seed := range seeds(8 * *specs) {
		random := specgen.GenerateSmall(seed)
		c, err := proptest.FromRandom(t.Context(), random)
		if err != nil {
			t.Errorf("seed %d: %v\n%s", seed, err, random.Source)
			continue
		}
		for _, rewrite := range random.Rewrites() {
			if rewrite.Source == c.Source {
				continue
			}
			rewritten := *c
			rewritten.Source = rewrite.Source
			rewritten.Options = check.Options{Set: rewrite.Set, ReadFile: func(name string) ([]byte, error) {
				return []byte(rewrite.Files[filepath.ToSlash(name)]), nil
			}}
			if err := c.Judge(rewritten.Reference(t.Context())); err != nil {
				t.Errorf("seed %d, dims %v, %s: %v\n%s\n%s%s", seed, c.Inputs.Dims, rewrite.Name, err, c.Source, rewrite.Source, rewrite.Files)
			}
		}
	}
}

func TestFixturesOnReference(t *testing.T) {
	eachFixture(t, false, func(t *testing.T, c *proptest.Case) {
		if err := c.Judge(c.Reference(t.Context())); err != nil {
			t.Error(err)
		}
	})
}
