package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// spread emits a loop in which the workgroup shares the indexes below count.
func (p *nestEmitter) spread(count *ir.Expr, body func(index *ir.Expr)) {
	// No private copy is so large that a lane takes more elements than this.
	const most = 128
	p.For("element", lower.Span{Lo: p.invocation, Hi: count, Step: p.size, Most: most}, body)
}

func (p *nestEmitter) openSinks() {
	for i, member := range p.members {
		switch sink := p.Sinks[i]; {
		case sink.Kind == schedule.InRegisters:
			p.accumulators[member.Out] = p.Accumulator(p.Target.NodeCombiner(member))
			p.accumulators[member.Out].Sparse = sink.Sparse
		case sink.Collects() && sink.Owner == i:
			p.privates[member.Out] = p.newPrivate(member, sink)
			p.clearPrivate(p.privates[member.Out])
		case sink.Collects():
			p.privates[member.Out] = p.privates[p.members[sink.Owner].Out]
		}
		if p.Sinks[i].Coalesces {
			p.streaks[member.Out] = p.newStreak(member)
		}
	}
	p.openTally()
	if len(p.privates) > 0 {
		p.Barrier()
	}
}

// flusher returns what ends a block of each float sum among members, or nil if there is none.
func (p *nestEmitter) flusher(members []*flow.Node) func() {
	var accumulators []*lower.Accumulator
	for _, member := range members {
		if a := p.accumulators[member.Out]; a != nil {
			accumulators = append(accumulators, a)
		}
	}
	return p.Flusher(accumulators)
}

func (p *nestEmitter) closeSinks(group *ir.Expr) {
	p.closeTally()
	for _, member := range p.members {
		if s := p.streaks[member.Out]; s != nil {
			p.takePrivately(p.privates[member.Out], member, p.endStreak(s))
		}
	}
	if len(p.privates) > 0 {
		p.Barrier()
	}
	for i, member := range p.members {
		if sink := p.Sinks[i]; sink.Kind == schedule.InRegisters {
			p.Publish(member, p.accumulators[member.Out], p.workgroup(), group)
		} else if sink.Collects() && sink.Owner == i {
			p.mergePrivate(p.privates[member.Out])
		}
	}
}

// emit evaluates members at instances of ranges, and then writes their results.
func (p *nestEmitter) emit(members []*flow.Node, ranges []ir.Range, instances []instance) {
	lowered := make([]lower.Instance, len(instances))
	for i, s := range instances {
		at := p.Subst(slices.Concat(ir.Indexes(ranges), p.placeholders), slices.Concat(s.coords, s.fills))
		lowered[i] = lower.Instance{At: at.Apply, Valid: s.valid}
	}
	results := p.Evaluate(members, lowered...)
	p.addToTally(instances, results)
	for first := 0; first < len(instances); {
		last := first
		for last < len(instances) && instances[last].valid == instances[first].valid {
			last++
		}
		p.If(instances[first].valid, func() {
			var fault *ir.Expr
			for m, member := range members {
				for _, r := range results[m][first:last] {
					fault = p.Lowest(fault, p.FaultOf(r))
				}
				if !slices.Contains(p.Tally, m) {
					p.write(member, results[m][first:last])
				}
			}
			p.Report(fault, p.Bool(true))
		})
		first = last
	}
}

func (p *nestEmitter) write(member *flow.Node, results []lower.Result) {
	switch a := p.accumulators[member.Out]; {
	case a != nil:
		p.Collect(a, results...)
	case p.waiting[member.Out] != nil:
		for c, r := range results {
			p.Put(p.waiting[member.Out], p.Plus(p.waitingAt, c), r.Value)
		}
	case member.Kind == flow.Update && member.Accumulates():
		for _, r := range results {
			p.scatter(member, p.WriteOf(member, r))
		}
	default:
		p.StoreResults(p.Nest, member, results...)
	}
}

func (p *nestEmitter) scatter(member *flow.Node, w lower.Write) {
	switch memory, own := p.Memory(member.Out, true), p.privates[member.Out]; {
	case own != nil:
		if s := p.streaks[member.Out]; s != nil {
			w = p.coalesce(s, w)
		}
		p.takePrivately(own, member, w)
	case p.solo && member.Out.Type.Size() == 8:
		p.If(w.If, func() { p.Put(memory, w.Index, p.Apply(member.Op, p.Get(memory, w.Index), w.Value)) })
	default:
		p.Atomic(member.Op, memory, w)
	}
}
