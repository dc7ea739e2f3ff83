package gpu

import (
	"math/bits"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/runtime/plan"
)

// A private is the shared memory in which a workgroup collects its scatters into one target.
type private struct {
	lower.Private
	kind schedule.SinkKind
	// tags has, for each slot of a cache, the index of the element that has claimed it.
	tags *kir.Memory
}

// banks is the number of neighbouring words of shared memory that a subgroup can reach at once.
const banks = 32

func (p *nestEmitter) newPrivate(member *flow.Node, sink schedule.Sink) *private {
	own := &private{Private: lower.Private{Member: member, Copies: p.Constant("copies", sink.Copies), Each: p.spread}, kind: sink.Kind}
	name, typ, length := member.Out.Name, member.Out.Type, p.Constant("elements", sink.Elements)
	switch dispatch := p.Target.Dispatch; {
	case sink.Spills:
		own.Memory = p.Shared(name, typ, length)
		own.Memory.Spill = p.Memory(member.Out, true)
	case dispatch.Residuals[dispatch.Slots[member.Out]] != nil && sink.Kind != schedule.Owned:
		own.Memory = p.Shared(name, typ, length)
		own.Memory.Residual = p.Shared(name+" residual", typ, length)
	case sink.Kind == schedule.Copied:
		// The element past the end takes the writes that fail a bounds check.
		own.Memory = p.Shared(name, typ, p.Add(length, own.Copies))
	default:
		own.Memory = p.Shared(name, typ, length)
	}
	if sink.Kind == schedule.Cached {
		own.tags = p.Shared(name+" tags", plan.I32, length)
	}
	return own
}

func (p *nestEmitter) clearPrivate(own *private) {
	if own.kind != schedule.Cached {
		p.Clear(&own.Private)
		return
	}
	p.spread(own.tags.Len, func(slot *ir.Expr) {
		p.Put(own.tags, slot, p.Int(kir.Unclaimed))
		p.ClearElement(&own.Private, slot)
	})
}

// takePrivately combines a member's write into its private.
func (p *nestEmitter) takePrivately(own *private, member *flow.Node, w lower.Write) {
	switch own.kind {
	case schedule.Owned:
		// Without a branch, the driver keeps the loads of all points in flight together.
		index := p.Add(p.Mul(p.Select(w.If, w.Index, p.Int(0)), own.Copies), p.invocation)
		value := p.Select(w.If, w.Value, p.Identity(member.Op, w.Value.Type))
		p.putOwn(own.Memory, index, p.Apply(member.Op, p.getOwn(own.Memory, index), value))
	case schedule.Cached:
		p.If(w.If, func() {
			slot, claimed := p.slotOf(w.Index, p.Greatest(own.tags.Len)), p.Local("claimed", plan.Bool)
			p.Emit(&kir.Claim{Dst: claimed.Var, Tags: own.tags, Index: slot, Tag: w.Index})
			p.IfElse(claimed,
				func() { p.Atomic(member.Op, own.Memory, lower.Write{Index: slot, Value: w.Value, If: p.Bool(true)}) },
				func() {
					p.Atomic(member.Op, p.Memory(member.Out, true), lower.Write{Index: w.Index, Value: w.Value, If: p.Bool(true)})
				})
		})
	default:
		if member.Cond.Has&ir.HasFault != 0 && p.streaks[member.Out] == nil && own.Memory.Residual == nil && own.Memory.Spill == nil {
			// A bounds check nearly always holds, and a spare element is cheaper than a branch.
			w.Index, w.If = p.Select(w.If, w.Index, p.Elements(member)), p.Bool(true)
		}
		w.Index = p.Add(p.Mul(w.Index, own.Copies), p.Rest(p.invocation, own.Copies))
		p.Atomic(member.Op, own.Memory, w)
	}
}

// slotOf returns an element's place in a cache. Neighbours stay neighbours, and each run of as many elements as there are slots starts elsewhere.
func (p *nestEmitter) slotOf(index *ir.Expr, slots int) *ir.Expr {
	// This is odd, and near the golden section of each power of two in use.
	const shuffle = 633
	run := p.Apply(ir.OpShr, index, p.Int(int64(bits.Len(uint(slots))-1)))
	return p.Apply(ir.OpAnd, p.Add(index, p.Times(run, shuffle)), p.Int(int64(slots-1)))
}

// mergePrivate combines a private into its target. All invocations must be done with it.
func (p *nestEmitter) mergePrivate(own *private) {
	switch {
	case own.kind == schedule.Cached:
		// A slot that nothing has claimed holds the identity, which contributes nothing.
		p.spread(own.tags.Len, func(slot *ir.Expr) {
			p.Contribute(own.Member, lower.Write{Index: p.Get(own.tags, slot), Value: p.Get(own.Memory, slot), If: p.Bool(true)})
		})
	case own.kind == schedule.Owned:
		p.foldCopies(own, banks)
	case own.Copies.Op != ir.OpConst:
		p.foldCopies(own, 1)
	default:
		p.Merge(&own.Private, p.Greatest(own.Copies))
	}
}

// foldCopies merges a private in two steps: all its copies into the first few, and those into the target.
func (p *nestEmitter) foldCopies(own *private, few int) {
	step := p.Int(int64(few))
	p.spread(p.Times(p.Elements(own.Member), few), func(i *ir.Expr) {
		first := p.Add(p.Mul(p.Quo(i, step), own.Copies), p.Rest(i, step))
		value := p.Cell("folded", p.getOwn(own.Memory, first))
		p.For("copy", lower.Span{Lo: step, Hi: own.Copies, Step: step}, func(c *ir.Expr) {
			value.Value = p.Apply(own.Member.Op, value.Value, p.getOwn(own.Memory, p.Add(first, c)))
		})
		p.putOwn(own.Memory, first, value.Value)
		p.Drop(value)
	})
	p.Barrier()
	p.Merge(&own.Private, few)
}

// drain ends a block of the float sums in owned copies after every DrainTiles of a workgroup's tiles, unless this is its last.
func (p *nestEmitter) drain(tile *ir.Expr) {
	if p.DrainTiles == 0 || p.groups == p.count || p.Target.Most(p.count) <= p.DrainTiles*p.Least(p.groups) {
		return
	}
	owned := func(visit func(*private)) {
		p.Barrier()
		for _, own := range p.ownPrivates() {
			if own.kind == schedule.Owned {
				visit(own)
			}
		}
	}
	due := p.Eq(p.Rest(p.Quo(tile, p.groups), p.Int(int64(p.DrainTiles))), p.Int(int64(p.DrainTiles-1)))
	p.If(p.And(due, p.Less(tile, p.Sub(p.count, p.groups))), func() {
		owned(p.mergePrivate)
		owned(p.clearPrivate)
		p.Barrier()
	})
}

// ownPrivates returns each private once.
func (p *nestEmitter) ownPrivates() (privates []*private) {
	for _, member := range p.members {
		if own := p.privates[member.Out]; own != nil && own.Member == member {
			privates = append(privates, own)
		}
	}
	return privates
}
