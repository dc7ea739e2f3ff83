package work

import "github.com/kiln/kiln/gen/internal/mid/layout"

// A Total is the work of all launches of one kernel in a run. Its flags are those of Count.
type Total struct {
	Launches, Operations, Bytes float64
	AtMost, Guessed             bool
}

// Kernels returns the totals of a lowered program, by the index of each kernel in the plan.
func (c *Counter) Kernels(program *layout.Program) map[int]Total {
	totals := map[int]Total{}
	for _, d := range program.Dispatches() {
		count, t := c.Dispatch(d), totals[d.Index]
		totals[d.Index] = Total{
			t.Launches + count.Launches, t.Operations + count.Launches*count.Operations, t.Bytes + count.Launches*count.Bytes(),
			t.AtMost || count.AtMost, t.Guessed || count.Guessed,
		}
	}
	return totals
}

// Of returns the work of a run that took a number of launches. That differs from Launches if a loop stopped
// early, or if the device does another number of a stencil's passes in each, which leaves the arithmetic as it is.
func (t Total) Of(launches int) (operations, bytes float64) {
	share := float64(launches) / max(t.Launches, 1)
	if t.AtMost {
		return share * t.Operations, share * t.Bytes
	}
	return t.Operations, share * t.Bytes
}
