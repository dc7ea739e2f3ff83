package schedule

import (
	"math/bits"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// privateWords is the shared memory for a workgroup's own copies of scatter targets.
	privateWords = 4096
	// A workgroup's copies of all its targets take at most allPrivateWords, and with their residuals allSharedWords.
	allPrivateWords = 3 * privateWords / 2
	allSharedWords  = 2 * privateWords
	// copyWords is the size up to which more copies, and so fewer collisions, are worth clearing and merging.
	copyWords = 1024
	// maxCopies gives each lane of a subgroup its own bank.
	maxCopies = 32
	// A tally pays from leastTally counters, and a word has room for mostTally.
	leastTally = 6
	mostTally  = 31
)

// A Sink says where a member's values collect within a workgroup. With the zero Sink they go straight to memory.
type Sink struct {
	InRegisters bool
	// Copies is the number of private copies of the target in shared memory, each of at most Words elements.
	Copies, Words int
	// Owner is the place of the member that clears and merges those. Updates of one buffer share them.
	Owner int
}

// Collects reports whether the workgroup has something to combine at its end.
func (s Sink) Collects() bool { return s.InRegisters || s.Copies > 0 }

// counts reports whether a member accumulates integers into one element.
func counts(member *flow.Node) bool {
	return member.IsCounter() && member.Out.Type.IsInteger() && len(member.Axes) > 0
}

// scatters reports whether a member may gain by a private copy of its target.
func (p *Planner) scatters(member *flow.Node) bool {
	return member.Kind == flow.Update && member.Accumulates() && member.Out.Type.Size() == 4 && !counts(member) &&
		!p.HasAtMost(member.Axes, p.gpu.PrivatePoints)
}

// dynamicTarget returns the size of the first scatter target that has a dynamic one, or nil.
func (p *Planner) dynamicTarget(nest *fuse.Nest) *ir.Expr {
	for _, member := range nest.Members {
		if size := p.Product(member.Out.Shape...); p.scatters(member) && size.Op != ir.OpConst {
			return size
		}
	}
	return nil
}

func (t *tiler) sinks() []Sink {
	sinks, owners := make([]Sink, len(t.members)), map[layout.Slot]Sink{}
	for i, member := range t.members {
		slot := t.dispatch.Slots[member.Out]
		switch {
		case member.Kind == flow.Total || counts(member) && member.Out.Type.Size() == 4:
			sinks[i].InRegisters = true
		case t.variant.IsPortable() || !t.scatters(member):
		case owners[slot].Copies > 0:
			sinks[i] = owners[slot]
		default:
			size := t.Product(member.Out.Shape...)
			words := t.Greatest(size)
			if t.choice.Kind == KindPrivate && size == t.dynamicTarget(t.nest) {
				words = privateWords
			}
			if copies := t.reserveCopies(words, t.dispatch.Residuals[slot] != nil); copies > 0 {
				sinks[i] = Sink{Copies: copies, Words: words, Owner: i}
				owners[slot] = sinks[i]
			}
		}
	}
	return sinks
}

// reserveCopies returns how many copies of a target the shared memory that is left can take, perhaps none.
func (t *tiler) reserveCopies(words int, compensated bool) int {
	arrays := 1
	if compensated {
		arrays = 2
	}
	fits := func(copies int) bool {
		return t.copiedWords+words*copies <= allPrivateWords && t.sharedWords+arrays*words*copies <= allSharedWords
	}
	if words == 0 || words > privateWords || !fits(1) {
		return 0
	}
	copies := 1 << (bits.Len(uint(min(max(copyWords/words, 1), maxCopies))) - 1)
	if !fits(copies) {
		copies = 1
	}
	t.copiedWords += words * copies
	t.sharedWords += arrays * words * copies
	return copies
}

// tally returns the places of the members that add 1 or 0 at each point of a map, if there are enough to count bit-sliced.
func (t *tiler) tally(sinks []Sink) (places []int) {
	for i, m := range t.members {
		addsBit := m.Value.IsInt(1) || m.Value.Op == ir.OpConvert && m.Value.Args[0].Type == plan.Bool && !analysis.HasLoops(m.Value)
		if sinks[i].InRegisters && addsBit && m.Value.Type == plan.I32 && t.NodeCombiner(m).Op() == ir.OpAdd {
			places = append(places, i)
		}
	}
	if len(places) < leastTally || t.nest.Family() != analysis.Map {
		return nil
	}
	return places[:min(len(places), mostTally)]
}
