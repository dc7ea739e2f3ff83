package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// Decode gives a workgroup a few Rows of an attention. Teams of Lanes neighbours each take Unroll keys
// at a time: they share each score's reductions, and then each lane has a run of the value's columns.
type Decode struct {
	Lanes        *ir.Expr
	Rows, Unroll int
	// Wide makes that run target.WideRun columns, and not target.Vector.
	Wide bool
	// MostKeys, if set, is the number of keys after which it may stop. That spares a short cache the registers of a sum in blocks.
	MostKeys *ir.Expr
	// Neighbours, if not 0, is the number of teams that add up their sums among themselves, before those meet in shared memory.
	Neighbours int
}

// Run returns the number of columns that a lane has.
func (t Decode) Run() int {
	if t.Wide {
		return target.WideRun
	}
	return target.Vector
}

func (t Decode) String() string {
	return fmt.Sprintf("attention for %d rows, %d keys at a time to teams of %s lanes", t.Rows, t.Unroll, t.Lanes) + clause(t.Wide, "wide runs")
}

const (
	// decodeLanes is the largest team, which is one subgroup on most devices, and decodeScores the most scores that it works on at once.
	decodeLanes  = 32
	decodeScores = 8
)

func (t *tiler) decode() Decode {
	att, _ := t.attention()
	lanes := func(run int) *ir.Expr {
		runs := t.Planner.CeilQuo(t.Planner.Points(att.Cols), t.Int(int64(run)))
		if !runs.OfDims() {
			runs = t.Int(decodeLanes)
		}
		return t.Planner.Between(t.Host(plan.OpCeilPow2, runs), 1, decodeLanes)
	}
	d := Decode{Lanes: lanes(target.Vector), Rows: 1, Unroll: 1}
	if t.isCompact() {
		return d
	}
	// Rows that share their keys go together, unless that leaves too few workgroups.
	if rows, fixed := t.Fixed(att.Rows); fixed && rows > 0 && !t.HasAtMost(att.Batch, t.gpu.BusyRows-1) {
		d.Rows = min(rows, target.Vector)
	}
	d.Rows = cmp.Or(t.choice.High, d.Rows)
	d.Unroll = cmp.Or(t.choice.Unroll, min(decodeScores/d.Rows, target.Vector))
	if d.MostKeys = t.mostKeys(att); !t.gathers(att) {
		return d
	}
	// Several rows leave no registers for wider runs.
	if d.Rows == 1 && t.HasAtMost(att.Cols, decodeLanes*target.Vector) && t.takesWideRuns([]*ir.Var{att.Key.Index}, att.Score, att.Value) {
		d.Wide, d.Lanes = true, lanes(target.WideRun)
	}
	d.Neighbours = decodeLanes / t.Most(d.Lanes)
	return d
}

// gathers reports whether the teams' sums can meet in shared memory, which takes a known room.
func (p *Planner) gathers(att analysis.Attention) bool {
	columns, fixed := p.Fixed(att.Cols)
	return fixed && columns > 0 && att.Score.Type == plan.F32
}

// mostKeys returns a number of keys past which all of the nest's results are faults, such as the capacity of a cache, or nil.
func (p *Planner) mostKeys(att analysis.Attention) *ir.Expr {
	overruns := func(member *flow.Node) (limits []*ir.Expr) {
		for e := range analysis.Always(ir.HasFault, member.Value) {
			if e.Op == ir.OpSelect && e.Args[1].Op == ir.OpFault && e.Args[0].Op == ir.OpLt && e.Args[0].Args[1] == att.Key.Hi && e.Args[0].Args[0].OfDims() {
				limits = append(limits, e.Args[0].Args[0])
			}
		}
		return limits
	}
	common := overruns(p.lead.Members[0])
	for _, member := range p.lead.Members {
		common = slices.DeleteFunc(common, func(limit *ir.Expr) bool {
			return member.Kind != flow.Define || !slices.Contains(overruns(member), limit)
		})
	}
	if len(common) == 0 {
		return nil
	}
	return slices.MinFunc(common, func(a, b *ir.Expr) int { return a.ID - b.ID })
}

// decodeInvocations returns a large workgroup where there are few, since each then has a multiprocessor to itself.
func (p *Planner) decodeInvocations() int {
	switch att, _ := p.attention(); {
	case !p.HasAtMost(slices.Concat(att.Batch, att.Rows), p.gpu.BusyRows):
		return usualInvocations
	case p.gathers(att):
		return target.MostInvocations
	}
	return target.UsualInvocations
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
