package gpu

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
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
)

// A sink collects a member's values within a workgroup: in an accumulator, or in private copies of its target.
type sink struct {
	accumulator *lower.Accumulator
	private     *kir.Memory
	// size and copies describe private. Element e of copy c is at e*copies + c.
	size   *ir.Expr
	copies int
	// borrowed says that an earlier member opens and closes private.
	borrowed bool
}

// counts reports whether a member accumulates integers into one element.
func counts(member *flow.Node) bool {
	return member.Kind == flow.Update && member.Op != ir.OpInvalid && member.Out.Type.IsInteger() && len(member.Axes) > 0 &&
		!slices.ContainsFunc(member.Subs, func(sub *ir.Expr) bool { return !sub.OnHost() })
}

// scatters reports whether a member may gain by a private copy of its target.
func scatters(s *flow.Spec, member *flow.Node) bool {
	return member.Kind == flow.Update && member.Op != ir.OpInvalid && member.Out.Type.Size() == 4 && !counts(member) &&
		!s.Within(member.Axes, 4*privateWords)
}

// dynamicTargets returns the size of the first scatter target that has a dynamic one, or nil.
func dynamicTargets(s *flow.Spec, nest *fuse.Nest) *ir.Expr {
	for _, member := range nest.Members {
		if size := s.Product(member.Out.Shape...); scatters(s, member) && size.Op != ir.OpConst {
			return size
		}
	}
	return nil
}

func (p *part) planSinks() {
	var scattering []*flow.Node
	for _, member := range p.members {
		if member.Kind == flow.Total || counts(member) && member.Out.Type.Size() == 4 {
			p.sinks[member] = &sink{}
		} else if p.features != 0 && scatters(p.Target.Spec, member) {
			scattering = append(scattering, member)
		}
	}
	slots, owners := p.Target.Dispatch.Slots, map[*ir.Buffer]*sink{}
	for _, member := range scattering {
		if owner := owners[slots[member.Out]]; owner != nil {
			p.sinks[member] = &sink{private: owner.private, size: owner.size, copies: owner.copies, borrowed: true}
			continue
		}
		size := p.Product(member.Out.Shape...)
		words := p.Greatest(size)
		if p.lead && p.private && size == dynamicTargets(p.Target.Spec, p.nest) {
			words = privateWords
		}
		if own := p.privateSink(member, words); own != nil {
			p.sinks[member], owners[slots[member.Out]] = own, own
		}
	}
}

// privateSink returns copies of a member's target, of at most words elements, or nil if they do not fit.
func (p *part) privateSink(member *flow.Node, words int) *sink {
	compensated := p.Target.Dispatch.Residuals[p.Target.Dispatch.Slots[member.Out]] != nil
	arrays := 1
	if compensated {
		arrays = 2
	}
	fits := func(copies int) bool {
		return p.copiedWords+words*copies <= allPrivateWords && p.sharedWords+arrays*words*copies <= allSharedWords
	}
	if words == 0 || words > privateWords || !fits(1) {
		return nil
	}
	copies := 1 << (bits.Len(uint(min(max(copyWords/words, 1), maxCopies))) - 1)
	if !fits(copies) {
		copies = 1
	}
	p.copiedWords += words * copies
	p.sharedWords += arrays * words * copies
	own := &sink{size: p.Resolve(p.Product(member.Out.Shape...)), copies: copies}
	if !compensated {
		// The element past the end takes the writes that fail a bounds check.
		own.private = p.Shared(member.Out.Name, member.Out.Type, p.Int(int64((words+1)*copies)))
		return own
	}
	own.private = p.Shared(member.Out.Name, member.Out.Type, p.Int(int64(words*copies)))
	own.private.Residual = p.Shared(member.Out.Name+" residual", member.Out.Type, own.private.Len)
	return own
}

// spread emits a loop in which the workgroup shares the indexes below count.
func (p *part) spread(count *ir.Expr, body func(index *ir.Expr)) {
	p.For("element", lower.Span{Lo: p.invocation, Hi: count, Step: p.size, Most: privateWords / maxCopies}, body)
}

func (p *part) openSinks() {
	private := false
	for _, member := range p.members {
		switch s := p.sinks[member]; {
		case s == nil || s.borrowed:
		case s.private == nil:
			s.accumulator = p.Accumulator(member.Op, member.Value.Type, member.Winners != nil)
		default:
			private = true
			p.spread(p.Times(s.size, s.copies), func(index *ir.Expr) {
				empty := []lower.Write{{Index: index, Value: p.Identity(member.Op, member.Out.Type), If: p.Bool(true)}}
				p.Store(s.private, empty)
				if s.private.Residual != nil {
					p.Store(s.private.Residual, empty)
				}
			})
		}
	}
	if p.openTally(); private {
		p.Barrier()
	}
}

// flusher returns what ends a block of each float sum among members, or nil if there is none.
func (p *part) flusher(members []*flow.Node) func() {
	var sums []*lower.Accumulator
	for _, member := range members {
		if member.Kind == flow.Total && member.Op == ir.OpAdd && member.Value.Type.IsFloat() {
			sums = append(sums, p.sinks[member].accumulator)
		}
	}
	if len(sums) == 0 {
		return nil
	}
	return func() {
		for _, sum := range sums {
			p.Flush(sum)
		}
	}
}

func (p *part) closeSinks(group *ir.Expr) {
	p.closeTally()
	leader, waited := p.Eq(p.invocation, p.Int(0)), false
	for _, member := range p.members {
		s, identity := p.sinks[member], p.Identity(member.Op, member.Value.Type)
		if s == nil || s.borrowed {
			continue
		}
		if s.private != nil {
			if !waited {
				p.Barrier()
			}
			waited = true
			p.spread(s.size, func(index *ir.Expr) { p.mergeCopies(member, s, index) })
			continue
		}
		value, at := p.Finish(s.accumulator, p.workgroup())
		if member.Kind == flow.Update {
			adds := p.And(leader, p.Apply(ir.OpNe, value, identity))
			p.Atomic(member.Op, p.Memory(member.Out, true), lower.Write{Index: p.Address(member.Out, member.Subs), Value: value, If: adds})
			continue
		}
		p.Store(p.Memory(member.Out, true), []lower.Write{{Index: group, Value: value, If: leader}})
		if at != nil {
			p.Store(p.Memory(member.Winners, true), []lower.Write{{Index: group, Value: at, If: leader}})
		}
	}
}

// mergeCopies adds one element of the private copies to the target.
func (p *part) mergeCopies(member *flow.Node, s *sink, index *ir.Expr) {
	copies := make([]*ir.Expr, s.copies)
	for c := range copies {
		// Neighbours start at different copies, which are in different banks.
		copies[c] = p.Read(s.private, p.Add(p.Times(index, s.copies), p.Rest(p.Plus(index, c), p.Int(int64(s.copies)))), 1)[0]
	}
	value := p.Builder.Builder.Combine(member.Op, copies)
	changed := p.Apply(ir.OpNe, value, p.Identity(member.Op, value.Type))
	p.Atomic(member.Op, p.Memory(member.Out, true), lower.Write{Index: index, Value: value, If: changed})
}

// A result is a member at one site.
type result struct {
	cond, value, fault *ir.Expr
	subs               []*ir.Expr
	// position is the site's last coordinate.
	position *ir.Expr
}

// emit evaluates members at sites of ranges, and then writes their results. All loads come first, so they are in flight together.
func (p *part) emit(members []*flow.Node, ranges []ir.Range, sites []site) {
	results := p.evaluate(members, ranges, sites)
	p.addToTally(sites, results)
	for first := 0; first < len(sites); {
		last := first
		for last < len(sites) && sites[last].valid == sites[first].valid {
			last++
		}
		p.If(sites[first].valid, func() {
			var fault *ir.Expr
			for m, member := range members {
				for _, r := range results[m][first:last] {
					fault = p.Lowest(fault, r.fault)
				}
				if !slices.Contains(p.tally.members, member) {
					p.write(member, results[m][first:last])
				}
			}
			p.Report(fault, p.Bool(true))
		})
		first = last
	}
}

func (p *part) evaluate(members []*flow.Node, ranges []ir.Range, sites []site) [][]result {
	var exprs []*ir.Expr
	for _, s := range sites {
		at := p.Subst(slices.Concat(ir.Indexes(ranges), p.holes), slices.Concat(s.coords, s.fills))
		for _, member := range members {
			exprs = append(exprs, p.Guarded(s.valid, at.Apply(member.Cond), at.All(append([]*ir.Expr{member.Value}, member.Subs...))...)...)
		}
	}
	values, results := p.EvalAll(exprs), make([][]result, len(members))
	for _, s := range sites {
		for m, member := range members {
			r := result{cond: values[0].X, value: values[1].X, fault: values[1].Fault}
			for _, sub := range values[2 : 2+len(member.Subs)] {
				r.subs, r.fault = append(r.subs, sub.X), p.Lowest(r.fault, sub.Fault)
			}
			r.fault, r.position = p.Lowest(values[0].Fault, p.FaultIf(r.cond, r.fault, nil)), p.Int(0)
			if len(s.coords) > 0 {
				r.position = s.coords[len(s.coords)-1]
			}
			results[m], values = append(results[m], r), values[2+len(member.Subs):]
		}
	}
	return results
}

func (p *part) write(member *flow.Node, results []result) {
	s := p.sinks[member]
	if s != nil && s.private == nil {
		points, values := make([]lower.Point, len(results)), make([]*ir.Expr, len(results))
		for i, r := range results {
			points[i], values[i] = lower.Point{Index: r.position, Valid: r.cond}, r.value
		}
		p.Accumulate(s.accumulator, points, values)
		return
	}
	if p.nest.Internal[member.Out] {
		return
	}
	writes := make([]lower.Write, len(results))
	for i, r := range results {
		writes[i] = lower.Write{Index: p.Address(member.Out, r.subs), Value: r.value, If: r.cond}
	}
	memory := p.Memory(member.Out, true)
	if member.Kind != flow.Update || member.Op == ir.OpInvalid {
		p.Store(memory, writes)
		return
	}
	for _, w := range writes {
		switch {
		case s != nil:
			if member.Cond.Has&ir.HasFault != 0 && s.private.Residual == nil {
				// A bounds check nearly always holds, and a spare element is cheaper than a branch.
				w.Index, w.If = p.Select(w.If, w.Index, s.size), p.Bool(true)
			}
			w.Index = p.Add(p.Times(w.Index, s.copies), p.Rest(p.invocation, p.Int(int64(s.copies))))
			p.Atomic(member.Op, s.private, w)
		case p.solo && member.Out.Type.Size() == 8:
			p.If(w.If, func() {
				p.Store(memory, []lower.Write{{Index: w.Index, Value: p.Apply(member.Op, p.Read(memory, w.Index, 1)[0], w.Value), If: p.Bool(true)}})
			})
		default:
			p.Atomic(member.Op, memory, w)
		}
	}
}
