package goloops_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
)

var (
	small     = flag.Uint64("small", 20, "the number of small random specs, which have recurrences, sorts, transforms, sparse reductions and reuse")
	grids     = flag.Uint64("grids", 12, "the number of random programs on grids")
	models    = flag.Uint64("models", 4, "the number of random parts of models: narrow and quantised products, attention and long softmaxes")
	gradients = flag.Uint64("gradients", 4, "the number of random specs that take gradients")
)

func TestSmallRandomSpecs(t *testing.T) { testQuickSpecs(t, "small", specgen.GenerateSmall, *small) }

func TestRandomGrids(t *testing.T) { testQuickSpecs(t, "grid", specgen.GenerateGrid, *grids) }

func TestRandomModels(t *testing.T) { testQuickSpecs(t, "model", specgen.GenerateModel, *models) }

func TestRandomGradients(t *testing.T) {
	// The seeds from 3 on have few kernels.
	testQuickSpecs(t, "gradient3+", func(n uint64) *specgen.Case { return specgen.GenerateGradient(3 + n) }, *gradients)
}

func testQuickSpecs(t *testing.T, prefix string, generate func(uint64) *specgen.Case, count uint64) {
	m := newModule(t)
	for n := *seed; n < *seed+count; n++ {
		t.Run(fmt.Sprint("generate", n), func(t *testing.T) {
			c := must(proptest.FromRandom(t.Context(), generate(n)))(t)
			m.addCase(fmt.Sprint(prefix, n), c, m.generate(t, must(c.Spec())(t), compile.Options{NoFuse: n%7 == 6}))
		})
	}
	m.run(t)
}
