package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// unforwardable is the refusal that a wait's own reason explains best.
const unforwardable = "its values cannot be forwarded"

// join adds n to nest, or says why not. If dependent, n reads a member.
func (g *grouper) join(nest *Nest, n *flow.Node, pattern analysis.Pattern, dependent bool) (refusal string) {
	if g.singly {
		return "the pass group is off"
	}
	if refusal = apart(nest, n.Origin); refusal != "" {
		return refusal
	}
	proposal, rank := Join{nest, n, pattern, dependent}, min(len(nest.Axes), len(n.Axes))
	if !slices.Equal(nest.Axes[:rank], n.Axes[:rank]) || !g.scheduler.Spans(proposal) {
		return unforwardable
	}
	joined, twins := *n, nest.Twins
	if dependent {
		if !g.forwardable(nest, n, rank) {
			if twins = g.twinsApart(nest, n); twins == 0 || nest.Twins != 0 && twins != nest.Twins {
				return unforwardable
			}
		}
		joined.Rewrite(g.LoadRewriter(func(load *ir.Expr) *ir.Expr {
			if def := g.block.Def(load.Buffer); g.nestOf[load.Buffer] == nest && def.Kind == flow.Define {
				return g.block.Expand(g.Spec, def, load)
			}
			return load
		}).Rewrite)
	}
	if refusal = g.scheduler.Refuses(proposal, joined.Exprs()); refusal != "" {
		return refusal
	}
	outputs := n.Outputs()
	for _, member := range nest.Members {
		// The next update of a buffer takes over its binding.
		updatedAgain := member.Out == n.Base || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Base == member.Out })
		wanted := slices.ContainsFunc(member.Results(), func(value *ir.Buffer) bool { return g.stored[value] || g.waiting[value] > 0 })
		if !updatedAgain && (wanted || member.Kind == flow.Total) {
			outputs += member.Outputs()
		}
	}
	if refusal = nest.budget.admit(joined.Exprs(), outputs); refusal == "" {
		*n, nest.Twins = joined, twins
		g.enter(nest, n, pattern)
	}
	return refusal
}

// joinTurned adds a Define to the nest that it reads, with the axes at which it reads that nest outermost.
//
//	m[j] = max(x[i, j] for i); y[i, j] = x[i, j] - m[j]    is one nest over j, with y inside it
func (g *grouper) joinTurned(nest *Nest, n *flow.Node) bool {
	loads := analysis.Loads(n.Exprs()...)
	at := slices.IndexFunc(loads, func(load *ir.Expr) bool { return g.nestOf[load.Buffer] == nest })
	if n.Kind != flow.Define || n.Partial || at < 0 {
		return false
	}
	var order []ir.Range
	for _, index := range g.Vars(nest.Axes) {
		if axis := slices.Index(g.block.Def(loads[at].Buffer).Subs, index); axis >= 0 {
			if own := slices.Index(g.Vars(n.Axes), loads[at].Args[axis]); own >= 0 {
				order = union(order, n.Axes[own])
			}
		}
	}
	order = union(order, n.Axes...)
	straight := *n
	axes, coords := g.Axes(ir.Extents(order))
	n.Axes = axes
	if n.Rewrite(g.At(order, coords).Apply); g.join(nest, n, g.patternOf(n), true) != "" {
		*n = straight
		return false
	}
	return true
}

// joinShorter adds a node that takes only the start of each row of a sort or a transform, such as
// half a spectrum. It then runs over the whole row, and its condition skips the rest.
func (g *grouper) joinShorter(nest *Nest, n *flow.Node, pattern analysis.Pattern) bool {
	last := len(nest.Axes) - 1
	if nest.Along() == nil || n.Kind == flow.Along || n.Kind == flow.Scan || n.Partial || len(n.Axes) != last+1 || !slices.Equal(n.Axes[:last], nest.Axes[:last]) {
		return false
	}
	own, whole := n.Axes[last], nest.Axes[last]
	if own == whole || !own.Hi.OfDims() || !g.AtMost(own.Hi, whole.Hi) {
		return false
	}
	short := *n
	n.Rewrite(g.At(n.Axes, g.Vars(nest.Axes)).Apply)
	n.Axes, n.Cond = nest.Axes, g.And(g.Less(g.Var(whole.Index), own.Hi), n.Cond)
	if g.join(nest, n, pattern, true) != "" {
		*n = short
		return false
	}
	return true
}

// apart says why the spec keeps a node out of a nest, if it does.
func apart(nest *Nest, origin flow.Origin) string {
	if nest.Unit != origin.Unit {
		return fmt.Sprintf("fusion is off between rules %s and %s (fuse: false, or -no-fuse)", nest.Rules[len(nest.Rules)-1], origin.Rule)
	}
	if nest.Workgroup*origin.Workgroup != 0 && nest.Workgroup != origin.Workgroup {
		return fmt.Sprintf("rule %s pins workgroup %d, and rule %s workgroup %d", origin.PinnedBy, origin.Workgroup, nest.pinnedBy, nest.Workgroup)
	}
	return ""
}

// forwardable reports whether n reads the nest's members only within its own point of the first rank axes, and at a bearable cost.
func (g *grouper) forwardable(nest *Nest, n *flow.Node, rank int) bool {
	copies := map[*flow.Node]int{}
	for _, u := range usesIn(g.Spec, n) {
		if g.nestOf[u.load.Buffer] != nest {
			continue
		}
		def := g.block.Def(u.load.Buffer)
		if def.Partial || def.Kind != flow.Define && (!def.Forwards() || u.nested) {
			return false
		}
		for axis, sub := range def.Subs {
			if sub != u.load.Args[axis] && slices.Contains(ir.Indexes(nest.Axes[:rank]), sub.Var) {
				return false
			}
		}
		if def.Forwards() && !slices.Equal(def.Subs, u.load.Args) {
			return false
		}
		if copies[def]++; len(def.Axes) > rank && (!u.once || copies[def] > 1) {
			if inner := g.innerCost(def, rank); inner*copies[def] > 2*copiesCost || !u.once && inner > repeatCost {
				return false
			}
		}
	}
	return true
}

// twinsApart returns the distance between the pairs of points within which n reads the nest's members, or 0 if no such pairs can share a team.
func (g *grouper) twinsApart(nest *Nest, n *flow.Node) int {
	if len(n.Axes) == 0 || len(n.Axes) != len(nest.Axes) || !g.scheduler.TakesTwins(nest, n) {
		return 0
	}
	for _, value := range analysis.Buffers(n.Exprs()...) {
		if def := g.block.Def(value); g.nestOf[value] == nest && (def.Partial || def.Kind != flow.Define) {
			return 0
		}
	}
	return g.TwinsApart(n.Axes[len(n.Axes)-1], n.Exprs(), func(load *ir.Expr) []*ir.Expr {
		if g.nestOf[load.Buffer] != nest {
			return nil
		}
		return g.block.Def(load.Buffer).Subs
	})
}

// innerCost is the part of a member's cost that recurs at each point of its inner axes.
func (g *grouper) innerCost(member *flow.Node, rank int) int {
	inner := ir.Indexes(member.Axes[rank:])
	cost := analysis.CostWhere(func(e *ir.Expr) bool { return e.UsesAny(inner) }, member.Value)
	return 2*cost.Nodes + copiesCost*cost.Loops
}
