package work

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// perElement returns the operations that a node along rows does on each element of its operand, besides computing that.
// The length is that of a row which is sorted whole, and otherwise 0.
func perElement(row flow.Row, length float64) float64 {
	switch {
	case row.Op == flow.FFT:
		// The customary count, that of radix 2.
		return 5 * math.Log2(float64(row.Radix))
	case length > 0:
		return max(math.Log2(length), 1)
	case row.Op == flow.Summary || row.Op == flow.Count || row.Op == flow.Deal:
		return 3
	case row.Op == flow.TopK:
		return 1
	}
	return 0
}

// countAlong is countMember for a node along rows. Its taps count as elements of its own results.
func (l *launch) countAlong(root *scope) {
	m, row := l.member, l.member.Row
	in := root.enter(row.Domain, nil, nil)
	if in.total == 0 {
		return
	}
	var taps []*ir.Expr
	for _, tap := range row.Taps {
		result, subs := m.Results()[tap.Result], m.Subs
		if row.Op == flow.InOrder {
			subs = l.spec.Subst(row.TapVars()[:len(taps)], taps).All(tap.Subs)
			l.touch(l.read, result, subs, in)
		}
		taps = append(taps, l.spec.Load(result, subs...))
	}
	at := l.spec.Subst(row.TapVars(), taps)
	l.visitAddress(at.Apply(m.Cond), in)
	l.visit(at.Apply(m.Value), in)
	whole := 0.0
	if row.Op == flow.Sort || row.Op == flow.Deal && l.eval(row.Whole) != 0 {
		whole = l.eval(row.Along().Hi)
	}
	l.add(ir.OpAdd, in.total*perElement(row, whole))
	l.loops = append(l.loops, body{in, m})
	if m.Chunks.Seed != nil {
		l.countSeed(root.enter(row.Batch(), nil, nil))
	}
	if row.Op != flow.InOrder {
		l.store(root.enter(m.Axes, nil, nil))
		return
	}
	for i, result := range m.Results() {
		l.touch(l.written, result, m.SubsOf(i, at.All(m.Subs)), in)
	}
}

func (l *launch) countSeed(batch *scope) {
	m, zero := l.member, l.spec.Int(0)
	ranges := []ir.Range{{Index: m.Chunks.Index, Lo: zero, Hi: m.Chunks.Count}, {Index: m.Row.Digit, Lo: zero, Hi: l.spec.Int(flow.Digits)}}
	if in := batch.enter(slices.DeleteFunc(ranges, func(r ir.Range) bool { return r.Index == nil }), nil, nil); in.total > 0 {
		l.visit(m.Chunks.Seed, in)
	}
}
