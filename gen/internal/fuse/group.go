package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/flow"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/kir"
)

const (
	// manyRows is the number of rows from which one workgroup each occupies a GPU.
	manyRows = 128
	// shortInner is the inner loop that a single workgroup may run, however few the rows.
	shortInner = 1 << 15
	// siblingWindow is how many earlier nests a node tries, which keeps grouping linear.
	siblingWindow = 16
	// maxProducts bounds the contractions that share a tile's registers.
	maxProducts = 2
	// maxTiledSize bounds the expression nodes around a contraction, which are copied for each of an invocation's many results.
	maxTiledSize = 200
)

type grouper struct {
	*flow.Spec
	block *flow.Block
	// written has the uses of each value as the spec has them, before inlining.
	written map[*ir.Buffer][]use
	frugal  bool
	nests   []*Nest
	nestOf  map[*ir.Buffer]*Nest
	// readers has the nodes that load each value, and waiting the number of those that have no nest yet.
	readers map[*ir.Buffer][]*flow.Node
	waiting map[*ir.Buffer]int
	// stored has the values known to reach memory.
	stored map[*ir.Buffer]bool
	// followers estimates the stages that must come after each node's, and latest is the last stage so far.
	followers map[*flow.Node]int
	latest    int
}

// group puts each node in the earliest stage it can run in: in the nest of what it
// reads if that can be forwarded, else in a nest with the same axes, else in a new one.
func group(s *flow.Spec, block *flow.Block, written map[*ir.Buffer][]use, frugal bool) []*Nest {
	g := &grouper{s, block, written, frugal, nil, map[*ir.Buffer]*Nest{}, map[*ir.Buffer][]*flow.Node{}, map[*ir.Buffer]int{}, map[*ir.Buffer]bool{}, followersIn(block), 0}
	for _, exit := range block.Exits {
		g.stored[exit.Value] = true
	}
	for _, n := range block.Nodes {
		g.stored[n.Base] = true
		for _, value := range buffersOf(n.Exprs()...) {
			g.readers[value] = append(g.readers[value], n)
			g.waiting[value]++
		}
	}
	for _, n := range block.Nodes {
		if _, fills := n.Fill(); !fills && !n.Transfer {
			g.place(n)
		}
	}
	for _, nest := range g.nests {
		nest.Members = slices.DeleteFunc(nest.Members, func(m *flow.Node) bool { return m.Kind == flow.Define && !g.stored[m.Out] })
		nest.Internal = map[*ir.Buffer]bool{}
		for _, member := range nest.Members {
			nest.Internal[member.Out] = member.Kind == flow.Scan && !g.stored[member.Out]
		}
	}
	return slices.DeleteFunc(g.nests, func(nest *Nest) bool { return len(nest.Members) == 0 })
}

// followersIn returns the longest chain after each node of nodes that cannot have what they need forwarded.
func followersIn(block *flow.Block) map[*flow.Node]int {
	followers := map[*flow.Node]int{}
	for _, n := range slices.Backward(block.Nodes) {
		if def := block.Def(n.Base); def != nil {
			followers[def] = max(followers[def], followers[n]+1)
		}
		for _, load := range flow.Loads(n.Exprs()...) {
			def, steps := block.Def(load.Buffer), 1
			if def == nil {
				continue
			}
			if (def.Kind == flow.Define || def.Kind == flow.Scan) && slices.Equal(load.Args, def.Subs) {
				steps = 0
			}
			followers[def] = max(followers[def], followers[n]+steps)
		}
	}
	return followers
}

// A wait is a reason for which a node runs no earlier than a stage.
type wait struct {
	stage int
	// nest is set if joining it ends the wait.
	nest   *Nest
	reason string
	// firm says that no nest could end it, which makes it the reason to give.
	firm bool
}

func (g *grouper) waits(n *flow.Node, reads []*ir.Buffer) []wait {
	var waits []wait
	for _, value := range reads {
		if nest := g.nestOf[value]; nest != nil {
			waits = append(waits, wait{nest.stage + 1, nest, g.describeRead(n, value), g.block.Def(value).Kind != flow.Define})
		}
	}
	if n.Base == nil {
		return waits
	}
	if nest, def := g.nestOf[n.Base], g.block.Def(n.Base); nest != nil {
		w := wait{nest.stage + 1, nil, fmt.Sprintf("rule %s updates %s, which rule %s must have written first", n.Rule, n.Out.Name, def.Rule), true}
		if g.commutes(n, nest.stage) {
			w.stage = nest.stage
		}
		waits = append(waits, w)
	}
	for _, reader := range g.readers[n.Base] {
		if nest := g.nestOf[reader.Out]; nest != nil {
			waits = append(waits, wait{nest.stage + 1, nil, fmt.Sprintf("rule %s updates %s, which rule %s must have read first", n.Rule, n.Out.Name, reader.Rule), true})
		}
	}
	return waits
}

// commutes reports whether an Update may run at once with those of its buffer that a stage has already.
func (g *grouper) commutes(n *flow.Node, stage int) bool {
	for base, steps := n.Base, 0; g.nestOf[base] != nil && g.nestOf[base].stage == stage; steps++ {
		def := g.block.Def(base)
		switch {
		case def.Kind != flow.Update || len(g.readers[base]) > 0 || slices.Contains(g.readers[def.Base], def):
			return false
		case accumulates(n):
			// Each of those before def commutes with it, and so accumulates in the same way.
			return def.Op == n.Op && n.Out.Type.Size() == 4
		case accumulates(def) || steps == siblingWindow || !g.Disjoint(def.Subs, n):
			return false
		}
		base = def.Base
	}
	return true
}

func (g *grouper) describeRead(n *flow.Node, value *ir.Buffer) string {
	def, reader := g.block.Def(value), n.Rule
	for _, u := range g.written[value] {
		if u.reader.Rule == n.Rule || slices.Contains(n.Inlined, u.reader.Rule) {
			reader = u.reader.Rule
		}
	}
	switch {
	case def.Kind == flow.Total || def.Partial:
		return fmt.Sprintf("rule %s needs %s, to which all workgroups of rule %s contribute", reader, def.Subject(), def.Rule)
	case def.Kind == flow.Update:
		return fmt.Sprintf("rule %s reads %s after rule %s has scattered into it", reader, value.Name, def.Rule)
	}
	return fmt.Sprintf("rule %s reads elements of %s that other workgroups of rule %s write", reader, def.Subject(), def.Rule)
}

func (g *grouper) place(n *flow.Node) {
	reads := buffersOf(n.Exprs()...)
	for _, value := range reads {
		g.waiting[value]--
	}
	waits, pattern := g.waits(n, reads), g.patternOf(n)
	var last wait
	for _, w := range waits {
		if w.stage > last.stage || w.stage == last.stage && w.firm {
			last = w
		}
	}
	if last.nest != nil && !slices.ContainsFunc(waits, func(w wait) bool { return w.stage == last.stage && w.nest != last.nest }) {
		refusal := g.join(last.nest, n, pattern, true)
		if refusal == unforwardable && g.frugal && g.joinTurned(last.nest, n) {
			return
		}
		if refusal == "" {
			return
		} else if refusal != unforwardable {
			last.reason = refusal
		}
	}
	for _, nest := range g.nests[max(len(g.nests)-siblingWindow, 0):] {
		// A later sibling is no gain if what follows n would then need a stage of its own.
		inTime := nest.stage == last.stage || nest.stage > last.stage && nest.stage+g.followers[n] <= g.latest
		if inTime && g.join(nest, n, pattern, false) == "" {
			return
		}
	}
	nest := &Nest{Axes: n.Axes, stage: last.stage, unit: n.Unit, reason: last.reason}
	nest.budget.admit(n.Exprs(), 0)
	g.nests, g.latest = append(g.nests, nest), max(g.latest, nest.stage)
	g.enter(nest, n, pattern)
}

func (g *grouper) patternOf(n *flow.Node) flow.Pattern {
	if n.Kind == flow.Scan {
		return flow.Prefix
	}
	pattern := flow.NoPattern
	for _, e := range flow.Reductions(n.Exprs()...) {
		pattern = max(pattern, g.PatternOf(n.Axes, e))
	}
	return pattern
}

func (g *grouper) enter(nest *Nest, n *flow.Node, pattern flow.Pattern) {
	nest.Members = append(nest.Members, n)
	if nest.Pattern = max(nest.Pattern, pattern); n.Workgroup != 0 {
		nest.workgroup, nest.pinnedBy = n.Workgroup, n.PinnedBy
	}
	if len(n.Axes) < len(nest.Axes) {
		nest.Axes = n.Axes
	}
	nest.rules = union(union(nest.rules, n.Inlined...), n.Rule)
	for _, value := range buffersOf(n.Exprs()...) {
		g.stored[value] = g.stored[value] || g.nestOf[value] != nest
	}
	for _, value := range n.Results() {
		g.nestOf[value] = nest
	}
}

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
	outputs, accumulators := len(n.Results()), 0
	for _, member := range nest.Members {
		// The next update of a buffer takes over its binding.
		if next := member.Out == n.Base || slices.ContainsFunc(nest.Members, func(m *flow.Node) bool { return m.Base == member.Out }); !next &&
			(g.stored[member.Out] || g.waiting[member.Out] > 0 || member.Kind == flow.Total) {
			outputs += len(member.Results())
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
		if def.Kind != flow.Define && (def.Kind != flow.Scan || u.nested) {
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
