package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Decode gives a workgroup a few Rows of an attention. Teams of Lanes neighbours each take Unroll keys
// at a time: they share each score's reductions, and then each lane has a run of the value's columns.
type Decode struct {
	Lanes        *ir.Expr
	Rows, Unroll int
}

func (t Decode) String() string {
	return fmt.Sprintf("attention for %d rows, %d keys at a time to teams of %s lanes", t.Rows, t.Unroll, t.Lanes)
}

const (
	// decodeLanes is the largest team, which is one subgroup on most devices, and decodeScores the most scores that it works on at once.
	decodeLanes  = 32
	decodeScores = 8
)

func (t *tiler) decode() Decode {
	att, _ := t.attention()
	runs := t.Planner.CeilQuo(t.Planner.Points(att.Cols), t.Int(target.Vector))
	if !runs.OfDims() {
		runs = t.Int(decodeLanes)
	}
	d := Decode{Lanes: t.Planner.Between(t.Host(plan.OpCeilPow2, runs), 1, decodeLanes), Rows: 1, Unroll: 1}
	if t.isCompact() {
		return d
	}
	// Rows that share their keys go together, unless that leaves too few workgroups.
	if rows, fixed := t.Fixed(att.Rows); fixed && rows > 0 && !t.HasAtMost(att.Batch, t.gpu.BusyRows-1) {
		d.Rows = min(rows, target.Vector)
	}
	d.Rows = cmp.Or(t.choice.High, d.Rows)
	d.Unroll = cmp.Or(t.choice.Unroll, min(decodeScores/d.Rows, target.Vector))
	return d
}

// decodeInvocations returns a large workgroup where there are few, since each then has a multiprocessor to itself.
func (p *Planner) decodeInvocations() int {
	if att, _ := p.attention(); p.HasAtMost(slices.Concat(att.Batch, att.Rows), p.gpu.BusyRows) {
		return target.UsualInvocations
	}
	return usualInvocations
}

func decodeVariations(c Choice) (choices []Choice) {
	for _, c.Invocations = range []int{128, 256, 512, 1024} {
		for _, shape := range [][2]int{{1, 4}, {1, 8}, {4, 1}, {4, 2}} {
			c.High, c.Unroll = shape[0], shape[1]
			choices = append(choices, c)
		}
	}
	return choices
}
