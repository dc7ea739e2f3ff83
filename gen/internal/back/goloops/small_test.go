package goloops_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/kiln/kiln/gen/internal/compile"
	"github.com/kiln/kiln/gen/internal/testing/proptest"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
)

var small = flag.Uint64("small", 20, "the number of small random specs, which have recurrences, sorts, transforms, sparse reductions and reuse")

func TestSmallRandomSpecs(t *testing.T) {
	m := newModule(t)
	for n := *seed; n < *seed+*small; n++ {
		t.Run(fmt.Sprint("generate", n), func(t *testing.T) {
			c := must(proptest.FromRandom(t.Context(), specgen.GenerateSmall(n)))(t)
			m.addCase(fmt.Sprint("small", n), c, m.generate(t, must(c.Spec())(t), compile.Options{NoFuse: n%7 == 6}))
		})
	}
	m.run(t)
}
