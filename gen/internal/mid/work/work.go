// Package work counts what a dispatch does over its ranges: its arithmetic, and the bytes that it touches.
//
//	y[j] = sum(a[r, k] * b[k, j] for k)    does 2 K J operations, and reads one row of a
//
// Estimate gives the runtime a rough formula in the dims. A Counter gives people numbers at particular sizes.
package work

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/layout"
)

// Guesses for ranges that data decides and nothing bounds. They need only be right to within a few times.
const (
	// A reduction whose length is data mostly covers a row of a sparse matrix.
	unknownTerms  = 16
	unknownPasses = 4096
)

// A Counter counts the work of one spec's steps at given sizes.
type Counter struct {
	spec  *flow.Spec
	sizes Sizes
	// Consulted has the params on which the counts so far depend.
	Consulted map[*ir.Param]bool
}

// NewCounter returns a counter for the steps compiled from spec.
func NewCounter(spec *flow.Spec, sizes Sizes) *Counter {
	return &Counter{spec: spec, sizes: sizes, Consulted: map[*ir.Param]bool{}}
}

// A Count is the work of one dispatch. Its figures are the means of its launches.
type Count struct {
	// Launches is the number in a run, or the most if AtMost says that a loop may stop early.
	Launches float64
	AtMost   bool
	// Operations counts each operator and function as one, and fma as two. Loads, conversions, subscripts and their checks are free.
	Operations float64
	// Read and Written have the bytes of the distinct elements that are touched in each slot.
	Read, Written map[layout.Slot]float64
	// Guessed says that data decides a range, which has been taken at its longest or guessed.
	Guessed bool
	// Revisit is that of the loop that passes over its data most often.
	Revisit    Revisit
	Recomputed []Recomputed
}

// Bytes returns the bytes read plus those written.
func (c *Count) Bytes() (bytes float64) {
	for _, touched := range []map[layout.Slot]float64{c.Read, c.Written} {
		// In order, so that the rounding does not depend on the map's.
		for _, n := range slices.Sorted(maps.Values(touched)) {
			bytes += n
		}
	}
	return bytes
}

// Dispatch counts the work of d, over the passes of the loops around it.
func (c *Counter) Dispatch(d *layout.Dispatch) *Count {
	samples, launches := c.passes(d.Around, varyingExprs(d))
	total := &Count{Launches: launches, Read: map[layout.Slot]float64{}, Written: map[layout.Slot]float64{}}
	total.AtMost = slices.ContainsFunc(d.Around, func(loop *layout.Loop) bool { return loop.Stops })
	host, most := c.newHost(d.Around), -1.0
	for _, sample := range samples {
		host.env.Passes = sample.passes
		one := countLaunch(host, d)
		total.Operations += sample.share * one.Operations
		total.Guessed = total.Guessed || one.Guessed
		addShare(total.Read, one.Read, sample.share)
		addShare(total.Written, one.Written, sample.share)
		if one.Operations > most {
			most, total.Revisit, total.Recomputed = one.Operations, one.Revisit, one.Recomputed
		}
	}
	return total
}

func addShare(total, one map[layout.Slot]float64, share float64) {
	for slot, bytes := range one {
		total[slot] += share * bytes
	}
}

// varyingExprs returns the expressions of d that may hold a pass number.
func varyingExprs(d *layout.Dispatch) (exprs []*ir.Expr) {
	for _, nest := range d.Nests {
		exprs = append(exprs, nest.Exprs()...)
		for _, member := range nest.Members {
			exprs = append(exprs, ir.Extents(member.Axes)...)
		}
		if nest.TimeTile != nil {
			exprs = append(exprs, nest.TimeTile.Passes)
		}
	}
	return exprs
}
