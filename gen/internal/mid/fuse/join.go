package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

const (
	// manyRows is the number of rows from which one workgroup each occupies a GPU.
	manyRows = 128
	// shortInner is the inner loop that a single workgroup may run, however few the rows.
	shortInner = 1 << 15
	// maxProducts bounds the contractions that share a tile's registers.
	maxProducts = 2
	// maxTiledSize bounds the expression nodes around a contraction, which are copied for each of an invocation's many results.
	maxTiledSize = 200
)

// unforwardable is the refusal that a wait's own reason explains best.
const unforwardable = "its values cannot be forwarded"

// join adds n to nest, or says why not. If dependent, n reads a member.
func (g *grouper) join(nest *Nest, n *flow.Node, pattern flow.Pattern, dependent bool) (refusal string) {
	if refusal = apart(nest, n.Origin); refusal != "" {
		return refusal
	}
	rank := min(len(nest.Axes), len(n.Axes))
	if !slices.Equal(nest.Axes[:rank], n.Axes[:rank]) || !g.ranksSuit(nest, n, pattern, dependent) {
		return unforwardable
	}
	joined := *n
	if dependent {
		if !g.forwardable(nest, n, rank) {
			return unforwardable
		}
		joined.Rewrite(g.LoadRewriter(func(load *ir.Expr) *ir.Expr {
			if def := g.block.Def(load.Buffer); g.nestOf[load.Buffer] == nest && def.Kind == flow.Define {
				return g.block.Expand(g.Spec, def, load)
			}
			return load
		}).Rewrite)
	}
	if !g.patternsSuit(nest, n, pattern, dependent) {
		return fmt.Sprintf("rule %s needs a %s schedule, and rule %s a %s schedule", n.Rule, pattern, nest.rules[0], nest.Pattern)
	}
	if max(nest.Pattern, pattern) == flow.Product && flow.Size(append(nest.Exprs(), joined.Exprs()...)...) > maxTiledSize {
		return tooMuchCode
	}
	if own := passes(g.Spec, n.Exprs()...); own > 0 && !g.frugal {
		before, after := passes(g.Spec, nest.Exprs()...), passes(g.Spec, append(nest.Exprs(), joined.Exprs()...)...)
		if max(own, before) <= maxPasses && after > maxPasses {
			return fmt.Sprintf("with rule %s, one kernel would loop more than %d times", n.Rule, maxPasses)
		}
	}
	outputs, accumulators := n.Outputs(), 0
	for _, member := range nest.Members {
		// The next update of a buffer takes over its binding.
		if next := member.Out == n.Base || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Base == member.Out }); !next &&
			(g.stored[member.Out] || g.waiting[member.Out] > 0 || member.Kind == flow.Total) {
			outputs += member.Outputs()
		}
		if accumulates(member) {
			accumulators++
		}
	}
	if accumulates(n) && accumulators >= maxAccumulators {
		return fmt.Sprintf("one kernel would carry more than %d accumulators", maxAccumulators)
	}
	if refusal = nest.budget.admit(joined.Exprs(), outputs); refusal == "" {
		*n = joined
		g.enter(nest, n, pattern)
	}
	return refusal
}

// joinTurned adds a Define to the nest that it reads, with the axes at which it reads that nest outermost.
//
//	m[j] = max(x[i, j] for i); y[i, j] = x[i, j] - m[j]    is one nest over j, with y inside it
func (g *grouper) joinTurned(nest *Nest, n *flow.Node) bool {
	loads := flow.Loads(n.Exprs()...)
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

// apart says why the spec keeps a node out of a nest, if it does.
func apart(nest *Nest, origin flow.Origin) string {
	if nest.unit != origin.Unit {
		return fmt.Sprintf("fusion is off between rules %s and %s (fuse: false, or -no-fuse)", nest.rules[len(nest.rules)-1], origin.Rule)
	}
	if nest.workgroup*origin.Workgroup != 0 && nest.workgroup != origin.Workgroup {
		return fmt.Sprintf("rule %s pins workgroup %d, and rule %s workgroup %d", origin.PinnedBy, origin.Workgroup, nest.pinnedBy, nest.workgroup)
	}
	return ""
}

// ranksSuit reports whether n and the nest can run over the axes that they have in common.
func (g *grouper) ranksSuit(nest *Nest, n *flow.Node, pattern flow.Pattern, dependent bool) bool {
	outer, all, outerPattern := nest.Axes, n.Axes, nest.Pattern
	switch {
	case len(all) == len(outer):
		return true
	case len(all) < len(outer):
		if outer, all, outerPattern = all, outer, pattern; nest.Pattern != flow.NoPattern {
			return false
		}
	case pattern != flow.NoPattern:
		return false
	}
	shares := func(value *ir.Buffer) bool { return nest.budget.inputs[value] && len(value.Shape) >= len(all) }
	if !dependent && (outerPattern != flow.Rows || !slices.ContainsFunc(buffersOf(n.Exprs()...), shares)) {
		return false
	}
	if len(outer) == 0 {
		return g.Within(all, shortInner)
	}
	return !g.Within(outer, manyRows-1) || g.Within(all[len(outer):], shortInner) || outerPattern == flow.Rows
}

func (g *grouper) patternsSuit(nest *Nest, n *flow.Node, pattern flow.Pattern, dependent bool) bool {
	low, high := min(nest.Pattern, pattern), max(nest.Pattern, pattern)
	if high >= flow.Product && (len(n.Axes) != len(nest.Axes) || nest.HasInner()) {
		return false
	}
	// Without 64-bit atomics one invocation does such a scatter, and a scan needs them all.
	if high == flow.Prefix && (ScattersWide(n) || slices.ContainsFunc(nest.Members, ScattersWide)) {
		return false
	}
	switch {
	case low == flow.NoPattern:
		return high != flow.Product || dependent
	case high == flow.Prefix:
		return low == high && !slices.ContainsFunc(nest.Members, func(m *flow.Node) bool {
			return m.Kind == flow.Scan && (m.Chunks.Count != n.Chunks.Count || m.Chunks.Across != n.Chunks.Across)
		})
	case high == flow.Product:
		all := Contractions(g.Spec, nest.Axes, slices.Concat(nest.Exprs(), n.Exprs()))
		return low == high && len(all) <= maxProducts && len(all) == len(loops(slices.Concat(nest.Exprs(), n.Exprs())...))
	}
	return low != flow.Columns || high == low || g.Within(nest.Axes, manyRows)
}

// ScattersWide reports whether n needs atomics of a full 64 bits.
func ScattersWide(n *flow.Node) bool {
	return n.Kind == flow.Update && accumulates(n) && n.Out.Type.Size() == 8 && !kir.ByHalves(n.Op, n.Out.Type)
}

// Contractions returns those in exprs that can share the tiles of the first.
func Contractions(s *flow.Spec, axes []ir.Range, exprs []*ir.Expr) []flow.Contraction {
	var found []flow.Contraction
	for _, e := range flow.Reductions(exprs...) {
		c, ok := s.ContractionOf(axes, e)
		if ok && (found == nil || slices.Equal(c.Rows, found[0].Rows) && slices.Equal(c.Cols, found[0].Cols)) {
			found = append(found, c)
		}
	}
	return found
}

// forwardable reports whether n reads the nest's members only within its own point of the first rank axes, and at a bearable cost.
func (g *grouper) forwardable(nest *Nest, n *flow.Node, rank int) bool {
	copies := map[*flow.Node]int{}
	for _, u := range usesIn(g.Spec, n) {
		if g.nestOf[u.load.Buffer] != nest {
			continue
		}
		def := g.block.Def(u.load.Buffer)
		if def.Partial || def.Kind != flow.Define && (def.Kind != flow.Scan || u.nested) {
			return false
		}
		for axis, sub := range def.Subs {
			if sub != u.load.Args[axis] && slices.Contains(ir.Indexes(nest.Axes[:rank]), sub.Var) {
				return false
			}
		}
		if def.Kind == flow.Scan && !slices.Equal(def.Subs, u.load.Args) {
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

// innerCost is the part of a member's cost that recurs at each point of its inner axes.
func (g *grouper) innerCost(member *flow.Node, rank int) int {
	inner, total := ir.Indexes(member.Axes[rank:]), 0
	ir.Walk(func(e *ir.Expr) bool {
		if !e.UsesAny(inner) {
			return false
		}
		if total += 2; len(e.Bound) > 0 {
			total += copiesCost
		}
		return true
	}, member.Value)
	return total
}
