package interp

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A run is a reduction from one fixed end of a range, taken as far as has been asked.
type run struct {
	partial partial
	// results[n] is the reduction of the first n points.
	results []uint64
}

// scan returns the reduction e in linear time over all its uses, if some variable moves one end of its range and
// nothing else, as i does in sum(x[k] for k in i). Otherwise it returns nil.
func (c *compiler) scan(e *ir.Expr, s span, r reducer, include func(*partial)) value {
	bounds := e.Ranges()[0]
	inputs := slices.DeleteFunc(slices.Clone(e.Free), func(v *ir.Var) bool { return !e.Body().Uses(v) && !e.Cond().Uses(v) })
	movesAlone := func(end, other *ir.Expr) bool {
		return slices.ContainsFunc(end.Free, func(v *ir.Var) bool { return !other.Uses(v) && !slices.Contains(inputs, v) })
	}
	forward := movesAlone(bounds.Hi, bounds.Lo)
	if forward == movesAlone(bounds.Lo, bounds.Hi) {
		return nil
	}

	// The index holds the first point while a run is looked up, so runs from different ends stay apart.
	runs := memo[*run]{machine: c.machine, cells: append(c.cells(inputs), s.index)}
	newRun := func() *run { return &run{r.start, []uint64{r.result(&r.start)}} }
	return func() uint64 {
		lo, hi := s.bounds()
		first, step := lo, int64(1)
		if !forward {
			first, step = hi-1, -1
		}
		s.set(first)
		run, length := runs.get(newRun), max(hi-lo, 0)
		for done := int64(len(run.results)) - 1; done < length; done++ {
			if !c.running() {
				return 0
			}
			s.set(first + done*step)
			include(&run.partial)
			run.results = append(run.results, r.result(&run.partial))
		}
		return run.results[length]
	}
}
