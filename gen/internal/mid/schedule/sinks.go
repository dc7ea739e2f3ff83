package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// A tally pays from leastTally counters, and a word has room for mostTally.
	leastTally = 6
	mostTally  = 31
)

// A SinkKind is where a member's values collect within a workgroup.
type SinkKind uint8

const (
	// Direct sends them straight to memory.
	Direct SinkKind = iota
	InRegisters
	// Owned gives each invocation a copy of the target in shared memory, which needs no atomics.
	Owned
	// Copied has a few such copies, which invocations share.
	Copied
	// Cached gives a slot of shared memory to the first element that claims it, which a hot one mostly does. The others go to memory.
	Cached
)

// A Sink is a kind with its numbers, which are host expressions.
type Sink struct {
	Kind SinkKind
	// Elements is the room for all Copies together, or the slots of a cache.
	Copies, Elements *ir.Expr
	// Sparse marks the registers of one of several results, each with a condition that picks its own terms.
	Sparse bool
	// Spills keeps the error of an f32 sum without a residual, by moving an element that has grown large to the target.
	Spills bool
	// Coalesces has an invocation combine its successive terms for one element in registers. Lanes that
	// contend for an element take turns, and on sorted or very skewed keys they all would.
	Coalesces bool
	// Owner is the place of the member that clears and merges the shared memory. Updates of one buffer share it.
	Owner int
}

// Collects reports whether the workgroup has something to combine at its end.
func (s Sink) Collects() bool { return s.Kind != Direct }

// counts reports whether a member accumulates 32-bit integers into one element.
func counts(member *flow.Node) bool {
	return member.IsCounter() && member.Out.Type.IsInteger() && member.Out.Type.Size() == 4 && len(member.Axes) > 0
}

func (t *tiler) sinks() []Sink {
	sinks := make([]Sink, len(t.members))
	for i, member := range t.nest.Members {
		if member.Kind == flow.Total || counts(member) {
			sinks[i] = Sink{Kind: InRegisters, Sparse: member.Kind == flow.Total && member.Subs != nil && !member.Cond.IsBool(true)}
		} else if t.scatters(member) {
			sinks[i] = t.private.sink(t.nest, member)
		}
	}
	return sinks
}

// fitToSinks sets the numbers of a part that follow from its sinks.
func (t *tiler) fitToSinks(part *Part) {
	part.MaxGroups = t.gpu.ResidentGroups
	usualLanes := t.gpu.ResidentGroups * usualInvocations
	switch m, isMap := part.Tiling.(Map); {
	case t.variant.Kind == KindPooled:
		part.MaxGroups = max(usualLanes/t.Most(t.variant.Invocations), 1)
	case isMap && slices.ContainsFunc(part.Sinks, func(sink Sink) bool { return sink.Kind == Owned }):
		// Shared memory lets fewer run at a time, and with several rounds of them the last matters less.
		size := t.Least(t.variant.Invocations)
		if part.MaxGroups = 2 * usualLanes / max(size, target.LeastInvocations); size < usualInvocations && m.Unroll > 1 && t.choice.Unroll == 0 {
			// So few invocations must each have more loads in flight.
			m.Unroll, m.Together = max(m.Unroll, target.Vector), true
		}
		part.Tiling, part.DrainTiles = m, t.drainTiles(m, part.Sinks)
	}
}

// drainTiles returns the Part.DrainTiles of a map.
func (t *tiler) drainTiles(m Map, sinks []Sink) int {
	most := 0
	for i, member := range t.members {
		if sinks[i].Kind != Owned || !t.NodeCombiner(member).IsFloatSum() {
			continue
		}
		meeting := 0
		for j, other := range t.members {
			if sinks[j].Kind == Owned && sinks[j].Owner == sinks[i].Owner && (i == j || !t.Disjoint(other.Subs, member.Subs, t.axes)) {
				meeting++
			}
		}
		most = max(most, meeting)
	}
	if most == 0 {
		return 0
	}
	return max(t.gpu.OwnedTerms/(most*m.Vector*m.Unroll), 1)
}

// tally returns the places of the members that add 1 or 0 at each point of a map, if there are enough to count bit-sliced.
func (t *tiler) tally(sinks []Sink) (places []int) {
	for i, m := range t.members {
		addsBit := m.Value.IsInt(1) || m.Value.Op == ir.OpConvert && m.Value.Args[0].Type == plan.Bool && !analysis.HasLoops(m.Value)
		if sinks[i].Kind == InRegisters && addsBit && m.Value.Type == plan.I32 && t.NodeCombiner(m).Op() == ir.OpAdd {
			places = append(places, i)
		}
	}
	if len(places) < leastTally || t.nest.Family() != analysis.Map {
		return nil
	}
	return places[:min(len(places), mostTally)]
}
