package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// filterPoints is the number that a lane of a filtered scan takes in each pass, which spreads the cost of its barriers.
const filterPoints = 8

// A Filter has the members of a scan's nest that run only at the points which that counts, as in a compaction. The workgroup
// lists those points in shared memory and deals them out again. No lane is then idle, and neighbouring lanes store to neighbouring places.
type Filter struct {
	// Count is the place of the scan, and Members has those of the others.
	Count   int
	Members []int
	// Test is what the scan counts.
	Test *ir.Expr
}

func (t *tiler) scan(sinks []Sink) Scan {
	chunks := t.members[slices.IndexFunc(t.members, func(m *flow.Node) bool { return m.Kind == flow.Scan })].Chunks
	if chunks.Across {
		return Scan{Unroll: cmp.Or(t.choice.Unroll, 8)}
	}
	s := Scan{Unroll: target.Vector}
	// Copies of a scatter's target leave no shared memory for a list.
	if !slices.ContainsFunc(sinks, func(sink Sink) bool { return sink.Kind > InRegisters }) {
		s.Filter = t.filter()
	}
	if s.Filter != nil && filterPoints*analysis.Size(t.exprs()...) <= unrollSize && s.Unroll*t.Most(t.variant.Invocations) < t.Most(chunks.Size) {
		s.Unroll = filterPoints
	}
	s.Unroll = cmp.Or(t.choice.Unroll, s.Unroll)
	return s
}

// filter returns the nest's filter, or nil.
func (t *tiler) filter() *Filter {
	// A listed point's loads come after the stores of its other members.
	inPlace := slices.ContainsFunc(t.nest.Reads(), func(read *ir.Buffer) bool {
		return slices.ContainsFunc(t.nest.Writes(), func(written *ir.Buffer) bool { return t.dispatch.Slots[read] == t.dispatch.Slots[written] })
	})
	if inPlace || t.variant.IsPortable() {
		return nil
	}
	for i, scan := range t.members {
		if scan.Kind != flow.Scan || scan.Reduction != ir.Sum || scan.Value.Type != plan.I32 {
			continue
		}
		f := &Filter{Count: i, Test: countedTest(scan.Value)}
		for j, member := range t.members {
			if f.Test != nil && member.Kind == flow.Update && !member.Accumulates() && t.readsOnly(member, scan) && analysis.Requires(member.Cond, f.Test) {
				f.Members = append(f.Members, j)
			}
		}
		if f.Members != nil {
			return f
		}
	}
	return nil
}

// readsOnly reports whether a member reads a scan, and no other result of its nest.
func (t *tiler) readsOnly(member, scan *flow.Node) bool {
	reads := analysis.Buffers(member.Exprs()...)
	return !slices.ContainsFunc(t.members, func(m *flow.Node) bool {
		return slices.ContainsFunc(m.Results(), func(value *ir.Buffer) bool { return slices.Contains(reads, value) != (m == scan) })
	})
}

// countedTest returns the condition of a term that is 1 where that holds and 0 elsewhere, or nil.
func countedTest(term *ir.Expr) *ir.Expr {
	if term.Op == ir.OpConvert && term.Args[0].Type == plan.Bool || term.Op == ir.OpSelect && term.Args[1].IsInt(1) && term.Args[2].IsInt(0) {
		return term.Args[0]
	}
	return nil
}
