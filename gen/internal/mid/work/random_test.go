package work_test

import (
	"flag"
	"math"
	"testing"

	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/gen/internal/mid/work"
	"github.com/kiln/kiln/gen/internal/testing/specgen"
)

var specs = flag.Int("specs", 40, "how many random specs to count")

func TestRandomSpecsHaveFiniteCountsWithinTheirBuffers(t *testing.T) {
	for seed := range uint64(*specs) {
		c := specgen.Generate(seed)
		unit := build(t, c.Source)
		sizes := work.SizesOf(unit.Plan, c.Inputs)
		counter := work.NewCounter(unit.Spec, sizes)
		for i := range unit.Plan.Programs {
			for _, d := range unit.Program(i, &sizes.Env).Dispatches() {
				count := counter.Dispatch(d)
				ok := count.Operations >= 0 && count.Operations < math.Inf(1)
				for _, touched := range []map[layout.Slot]float64{count.Read, count.Written} {
					for slot, bytes := range touched {
						ok = ok && bytes >= 0 && math.Round(bytes) <= float64(layout.Bytes(unit.Spec, slot, &sizes.Env))
					}
				}
				if !ok {
					t.Fatalf("seed %d, kernel %s: got %+v\n%s", seed, d.Name(), count, c.Source)
				}
			}
		}
	}
}
