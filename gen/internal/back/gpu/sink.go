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
		case sink.InRegisters:
			p.accumulators[member.Out] = p.Accumulator(p.Target.NodeCombiner(member))
		case sink.Copies > 0 && sink.Owner == i:
			p.privates[member.Out] = p.newPrivate(member, sink)
			p.Clear(p.privates[member.Out])
		case sink.Copies > 0:
			p.privates[member.Out] = p.privates[p.members[sink.Owner].Out]
		}
	}
	p.openTally()
	if len(p.privates) > 0 {
		p.Barrier()
	}
}

func (p *nestEmitter) newPrivate(member *flow.Node, sink schedule.Sink) *lower.Private {
	own, dispatch := &lower.Private{Member: member, Copies: sink.Copies, Each: p.spread}, p.Target.Dispatch
	if dispatch.Residuals[dispatch.Slots[member.Out]] == nil {
		// The element past the end takes the writes that fail a bounds check.
		own.Memory = p.Shared(member.Out.Name, member.Out.Type, p.Int(int64((sink.Words+1)*sink.Copies)))
		return own
	}
	own.Memory = p.Shared(member.Out.Name, member.Out.Type, p.Int(int64(sink.Words*sink.Copies)))
	own.Memory.Residual = p.Shared(member.Out.Name+" residual", member.Out.Type, own.Memory.Len)
	return own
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
	if len(p.privates) > 0 {
		p.Barrier()
	}
	for i, member := range p.members {
		if sink := p.Sinks[i]; sink.InRegisters {
			p.Publish(member, p.accumulators[member.Out], p.workgroup(), group)
		} else if sink.Copies > 0 && sink.Owner == i {
			p.Merge(p.privates[member.Out])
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
		if member.Cond.Has&ir.HasFault != 0 && own.Memory.Residual == nil {
			// A bounds check nearly always holds, and a spare element is cheaper than a branch.
			w.Index, w.If = p.Select(w.If, w.Index, p.Elements(member)), p.Bool(true)
		}
		w.Index = p.Add(p.Times(w.Index, own.Copies), p.Rest(p.invocation, p.Int(int64(own.Copies))))
		p.Atomic(member.Op, own.Memory, w)
	case p.solo && member.Out.Type.Size() == 8:
		p.If(w.If, func() { p.Put(memory, w.Index, p.Apply(member.Op, p.Get(memory, w.Index), w.Value)) })
	default:
		p.Atomic(member.Op, memory, w)
	}
}
