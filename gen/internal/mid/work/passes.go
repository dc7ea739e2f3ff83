package work

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

// mostSamples is about the most passes at which a dispatch is counted. A loop that halves a range has fewer, and so comes out exact.
const mostSamples = 64

// A sample is a number for each enclosing loop's pass, and the share of all launches that it stands for.
type sample struct {
	passes []int64
	share  float64
}

// Repeats returns how often a step inside loops runs, if none stops early.
func (c *Counter) Repeats(around []*layout.Loop) float64 {
	_, launches := c.passes(around, nil)
	return launches
}

// SwapsBack returns how often a run copies the swapped slots of a loop back, which follows an odd number of passes.
func (c *Counter) SwapsBack(around []*layout.Loop, loop *layout.Loop) float64 {
	return c.overEnds(around, loop, func(passes float64) float64 { return max(math.Mod(passes, 2), 0) })
}

// RotatesBack returns how many copies a run makes to restore one of a loop's rotations.
func (c *Counter) RotatesBack(around []*layout.Loop, loop *layout.Loop, rotation layout.Rotation) float64 {
	numbered := rotation.Plan(func(slot layout.Slot) int { return slices.Index(rotation.Slots, slot) })
	return c.overEnds(around, loop, func(passes float64) (copies float64) {
		numbered.Restore(int64(max(passes, 0)), func(int) { copies++ })
		return copies
	})
}

// overEnds sums what follows from a loop's number of passes, over all the times that a run ends it.
func (c *Counter) overEnds(around []*layout.Loop, loop *layout.Loop, of func(passes float64) float64) (sum float64) {
	samples, launches := c.passes(around, []*ir.Expr{loop.Count})
	host := c.newHost(around)
	for _, sample := range samples {
		host.env.Passes = sample.passes
		sum += of(host.eval(loop.Count)) * sample.share * launches
	}
	return sum
}

// passes returns the number of times that loops run their body, and samples that spread over the pass numbers in exprs.
// A body that never runs has one sample too.
func (c *Counter) passes(loops []*layout.Loop, exprs []*ir.Expr) (samples []sample, launches float64) {
	used := map[*ir.Pass]bool{}
	for _, loop := range loops {
		exprs = append(exprs, loop.Count)
	}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpPass {
			used[e.Pass] = true
		}
		return e.Has&ir.HasPass != 0
	}, exprs...)

	host, varying := c.newHost(loops), len(used)
	samples = []sample{{share: 1}}
	for _, loop := range loops {
		most := 1.0
		if used[loop.Pass] {
			most = max(math.Round(math.Pow(mostSamples/float64(max(len(samples), 1)), 1/float64(varying))), 1)
			varying--
		}
		var inner []sample
		for _, outer := range samples {
			host.env.Passes = outer.passes
			inner = append(inner, outer.spread(host.eval(loop.Count), most)...)
		}
		samples = inner
	}
	for _, s := range samples {
		launches += s.share
	}
	if launches == 0 {
		return []sample{{make([]int64, len(loops)), 1}}, 0
	}
	for i := range samples {
		samples[i].share /= launches
	}
	return samples, math.Round(launches)
}

// spread returns up to most samples of an inner loop with count passes. Their shares add up to count times that of s.
func (s sample) spread(count, most float64) (samples []sample) {
	add := func(pass, passes float64) {
		// The cap keeps deep nests of long loops finite.
		samples = append(samples, sample{append(slices.Clip(s.passes), int64(pass)), min(s.share*passes, 1e100)})
	}
	if count > most && most > 2 {
		// The last pass often does only what is left over.
		count, most = count-1, most-1
		add(count, 1)
	}
	n := min(count, most)
	for i := 0.0; i < n; i++ {
		add((i+0.5)*count/n, count/n)
	}
	return samples
}
