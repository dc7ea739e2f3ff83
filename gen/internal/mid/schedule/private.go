package schedule

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

// The budgets of shared memory, in words. The larger leaves 4 of NVIDIA's 48 KiB to reductions.
const (
	usualWords  = 8 << 10
	pooledWords = 11 << 10
	// ownedWords is the part of the usual budget that owned copies may take.
	ownedWords = 7 << 10
)

const (
	// privateElements is the size of the largest target that a workgroup of the usual size repays clearing and merging.
	privateElements = 4096
	// copyElements is the size up to which more copies, and so fewer collisions, are worth that too.
	copyElements = 1024
	// maxCopies gives each lane of a subgroup its own bank.
	maxCopies = 32
	// leastOwners is the smallest workgroup that keeps enough loads in flight.
	leastOwners = 64
	// pooledInvocations is the size of a workgroup that has a large copy. The fewer there are, the less there is to merge.
	pooledInvocations = 1024
	// A cache has room for the elements that take over about one in mostSlots of the points.
	leastSlots, mostSlots = 64, 1024
	capacityStep          = 128
)

// A scatterTarget is a buffer into which the members of one nest accumulate.
type scatterTarget struct {
	nest *fuse.Nest
	slot layout.Slot
	// owner is the place of the first of those members.
	owner int
	size  *ir.Expr
	// most bounds the size. If that is too large for any copy and dims decide the size, the target is dynamic.
	most    int
	dynamic bool
	// width is the words of an element.
	width       int
	compensated bool
	// retries says that an atomic on shared memory is a loop that compares and swaps, if only inside the driver.
	retries bool
}

// scatters reports whether a member may gain by a private copy of its target.
func (p *Planner) scatters(member *flow.Node) bool {
	return member.Kind == flow.Update && member.Accumulates() && !counts(member) && !p.HasAtMost(member.Axes, p.gpu.PrivatePoints)
}

// scatterTargets returns those of the kernel, the smallest first.
func (p *Planner) scatterTargets() (targets []*scatterTarget) {
	for _, nest := range p.dispatch.Nests {
		for i, member := range nest.Members {
			slot, typ := p.dispatch.Slots[member.Out], member.Out.Type
			if !p.scatters(member) || slices.ContainsFunc(targets, func(s *scatterTarget) bool { return s.nest == nest && s.slot == slot }) {
				continue
			}
			size := p.Product(member.Out.Shape...)
			if most := p.Greatest(size); most > 0 {
				targets = append(targets, &scatterTarget{
					nest: nest, slot: slot, owner: i, size: size, most: most, dynamic: size.Op != ir.OpConst && most > privateElements,
					width: typ.Size() / 4, compensated: p.dispatch.Residuals[slot] != nil,
					retries: typ.IsFloat() || typ.Size() > 4 || member.Op == ir.OpMul,
				})
			}
		}
	}
	slices.SortStableFunc(targets, func(x, y *scatterTarget) int { return cmp.Compare(x.most, y.most) })
	return targets
}

// privateKinds returns the kinds that give some target a better sink than the general schedule does, best first.
func (p *Planner) privateKinds() (kinds []Kind) {
	targets := p.scatterTargets()
	if p.lead.Pattern == analysis.Prefix || p.lead.Family() != analysis.Map && !slices.ContainsFunc(targets, func(s *scatterTarget) bool { return s.nest == p.lead }) {
		return nil
	}
	free := p.dispatch.Workgroup == 0
	owned, _ := p.ownedTargets(targets)
	if free && p.lead.Family() == analysis.Map && slices.ContainsFunc(owned, func(s *scatterTarget) bool { return s.retries }) {
		kinds = append(kinds, KindOwned)
	}
	dynamic := slices.ContainsFunc(targets, func(s *scatterTarget) bool { return s.dynamic })
	if dynamic {
		kinds = append(kinds, KindPrivate)
	}
	usual, pooled := p.privatise(Choice{Kind: KindMap}), p.privatise(Choice{Kind: KindPooled})
	if free && (dynamic || pooled.count(Copied) > usual.count(Copied)) {
		kinds = append(kinds, KindPooled)
	}
	return kinds
}

// ownedTargets returns the targets of which KindOwned gives each invocation a copy, and the words of those.
// That is for maps, where the terms that an invocation adds can be counted.
func (p *Planner) ownedTargets(targets []*scatterTarget) (owned []*scatterTarget, words *ir.Expr) {
	const most = ownedWords / leastOwners
	words = p.Int(0)
	for _, s := range targets {
		fits := s.retries && p.Greatest(words)+s.most*s.width <= most
		if s.nest.Family() == analysis.Map && (fits || s.dynamic) {
			owned, words = append(owned, s), p.Add(words, p.Times(p.ownedElements(s), s.width))
		}
	}
	return owned, words
}

func (p *Planner) ownedElements(s *scatterTarget) *ir.Expr {
	if s.dynamic {
		return p.Between(s.size, 1, ownedWords)
	}
	return p.Int(int64(s.most))
}

// owners returns the size of a workgroup of KindOwned.
func (p *Planner) owners() *ir.Expr {
	_, words := p.ownedTargets(p.scatterTargets())
	size := p.Int(usualInvocations)
	for tried := usualInvocations; tried > leastOwners; tried /= 2 {
		size = p.Select(p.Less(p.Int(int64(ownedWords/tried)), words), p.Int(int64(tried/2)), size)
	}
	return size
}

// A privatisation divides a workgroup's shared memory among the scatter targets of a kernel.
type privatisation struct {
	*Planner
	targets []*scatterTarget
	sinks   map[*scatterTarget]Sink
	// left is what remains of the budget for targets that are not dynamic.
	left int
	// overflows holds at the dims where the sinks do not fit.
	overflows *ir.Expr
}

// privatise gives each target the best sink that the choice has room for.
func (p *Planner) privatise(c Choice) *privatisation {
	v := &privatisation{Planner: p, sinks: map[*scatterTarget]Sink{}, left: usualWords, overflows: p.Bool(false)}
	if c.IsPortable() {
		return v
	}
	if v.targets = p.scatterTargets(); c.Kind == KindPooled {
		v.left = pooledWords
	}
	budget := v.left
	if c.Kind == KindOwned {
		v.own(c)
	}
	others := slices.DeleteFunc(slices.Clone(v.targets), func(s *scatterTarget) bool {
		return v.sinks[s].Collects() || s.width > 1 && p.features(c)&plan.SharedAtomicInt64 == 0
	})
	// Any sink beats none by far, so each target gets the least of one before another gets more.
	for _, s := range others {
		v.copyOnce(s, c.Kind)
	}
	for _, s := range others {
		v.cache(s)
	}
	for v.grow(others) {
	}
	if c.Kind == KindPrivate || c.Kind == KindPooled {
		words := p.Int(0)
		for _, s := range v.targets {
			words = p.Add(words, v.words(s, v.sinks[s]))
		}
		v.overflows = p.Or(v.overflows, p.Less(p.Int(int64(budget)), words))
	}
	return v
}

// words returns the shared memory of a target's sink.
func (v *privatisation) words(s *scatterTarget, sink Sink) *ir.Expr {
	if !sink.Collects() {
		return v.Int(0)
	}
	each := s.width
	if sink.Kind == Cached {
		each++
	}
	if s.compensated && sink.Kind != Owned && !sink.Spills {
		each++
	}
	return v.Times(sink.Elements, each)
}

// give replaces a target's sink if there is room. One that is dynamic counts at its least, and dims decide whether it fits.
func (v *privatisation) give(s *scatterTarget, sink Sink) bool {
	more := v.Least(v.words(s, sink)) - v.Least(v.words(s, v.sinks[s]))
	if more > v.left {
		return false
	}
	sink.Owner = s.owner
	v.sinks[s], v.left = sink, v.left-more
	return true
}

func (v *privatisation) own(c Choice) {
	owned, words := v.ownedTargets(v.targets)
	invocations := v.invocations(c)
	for _, s := range owned {
		v.sinks[s] = Sink{Kind: Owned, Copies: invocations, Elements: v.Mul(v.ownedElements(s), invocations), Owner: s.owner}
	}
	v.overflows = v.Less(v.Int(int64(ownedWords/v.Least(invocations))), words)
	v.left -= min(v.Greatest(v.Mul(words, invocations)), ownedWords)
}

func (v *privatisation) copyOnce(s *scatterTarget, kind Kind) {
	sink := Sink{Kind: Copied, Copies: v.Int(1), Elements: v.Int(int64(s.most))}
	// A dynamic size is rounded up, so that near sizes share a pipeline.
	capacity := v.Times(v.Quo(v.Plus(v.Between(s.size, 1, 2*pooledWords), capacityStep-1), v.Int(capacityStep)), capacityStep)
	switch {
	case kind == KindPooled && s.most > copyElements:
		if sink.Spills = s.compensated; s.dynamic {
			sink.Elements = capacity
		} else if s.most > pooledWords {
			return
		}
	case kind == KindPrivate && s.dynamic:
		// Each target has a like share, and takes at most two words an element.
		room := v.Int(int64(min(1<<bits.Len(uint(usualWords/len(v.targets)/2))/2, copyElements)))
		sink.Copies = v.Between(v.Quo(room, v.ceilPow2(v.Max(s.size, v.Int(1)))), 1, maxCopies)
		sink.Elements, v.overflows = v.Max(capacity, room), v.Or(v.overflows, v.Less(v.Int(privateElements), s.size))
	case s.most > privateElements:
		return
	}
	v.give(s, sink)
}

// cache gives a target without a copy a cache, unless its nest has tiles that need the shared memory.
func (v *privatisation) cache(s *scatterTarget) {
	if !v.sinks[s].Collects() && s.nest.Family() < analysis.Product {
		v.give(s, Sink{Kind: Cached, Copies: v.Int(1), Elements: v.Int(leastSlots)})
	}
}

// grow doubles each sink that would gain by it, and reports whether any had the room.
func (v *privatisation) grow(targets []*scatterTarget) (grown bool) {
	for _, s := range targets {
		sink := v.sinks[s]
		switch {
		case sink.Kind == Cached && v.Greatest(sink.Elements) < mostSlots:
		case sink.Kind == Copied && !s.dynamic && v.Greatest(sink.Copies) < maxCopies && 2*v.Greatest(sink.Elements) <= copyElements:
			sink.Copies = v.Times(sink.Copies, 2)
		default:
			continue
		}
		sink.Elements = v.Times(sink.Elements, 2)
		grown = v.give(s, sink) || grown
	}
	return grown
}

func (v *privatisation) count(kind SinkKind) (n int) {
	for _, sink := range v.sinks {
		if sink.Kind == kind {
			n++
		}
	}
	return n
}

// sink returns that of a member of a nest.
func (v *privatisation) sink(nest *fuse.Nest, member *flow.Node) Sink {
	for _, s := range v.targets {
		if s.nest == nest && s.slot == v.dispatch.Slots[member.Out] {
			sink := v.sinks[s]
			// Neighbours along an axis of the target never meet.
			apart := v.Determines(member.Subs, member.Out.Shape, member.Axes, member.Axes[len(member.Axes)-1])
			sink.Coalesces = s.retries && sink.Kind >= Copied && nest.Family() < analysis.Product && !apart
			return sink
		}
	}
	return Sink{}
}

// withFewerAtomics returns a schedule with scatters again, for the devices that lack some of the atomics that it uses.
func withFewerAtomics(v Variant) (choices []Choice) {
	if v.IsPortable() {
		return nil
	}
	var anywhere, inShared bool
	for _, part := range v.Parts {
		for i, member := range part.Nest.Members {
			if member.Kind != flow.Update || !member.Accumulates() {
				continue
			}
			sink, typ := part.Sinks[i], member.Out.Type
			addsFloats, atomicInShared := member.Op == ir.OpAdd && typ.IsFloat(), sink.Kind == Copied && !sink.Spills || sink.Kind == Cached
			// The portable variant has no sinks for scatters, and is serial for an f64.
			anywhere = anywhere || addsFloats && (sink.Collects() || typ == plan.F64)
			inShared = inShared || atomicInShared && (addsFloats || typ.Size() > 4)
		}
	}
	shared, none := v.Choice, v.Choice
	shared.Atomics, none.Atomics = InSharedMemory, Nowhere
	if anywhere && inShared {
		choices = append(choices, shared)
	}
	if anywhere || inShared {
		choices = append(choices, none)
	}
	return choices
}
