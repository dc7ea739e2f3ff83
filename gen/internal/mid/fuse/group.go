package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// siblingWindow is how many earlier nests a node tries, which keeps grouping linear.
const siblingWindow = 16

type grouper struct {
	*Program
	block *flow.Block
	// singly gives each node a nest of its own.
	singly bool
	nests  []*Nest
	nestOf map[*ir.Buffer]*Nest
	// readers has the nodes that load each value, and waiting the number of those that have no nest yet.
	readers map[*ir.Buffer][]*flow.Node
	waiting map[*ir.Buffer]int
	// stored has the values known to reach memory.
	stored map[*ir.Buffer]bool
	// followers estimates the stages that must come after each node's, and latest is the last stage so far.
	followers map[*flow.Node]int
	latest    int
}

// Group puts each node in the earliest stage it can run in: in the nest of what it
// reads if that can be forwarded, else in a nest with the same axes, else in a new one.
func Group(p *Program) { p.groupAll(false) }

// GroupSingly gives each node a nest of its own.
func GroupSingly(p *Program) { p.groupAll(true) }

func (p *Program) groupAll(singly bool) {
	p.Nests = map[*flow.Block][]*Nest{}
	for _, block := range flow.Blocks(p.Items) {
		if p.staged[block] && !singly {
			p.Nests[block] = []*Nest{stagedNest(block)}
			continue
		}
		p.Nests[block] = p.group(block, singly)
		for _, nest := range p.Nests[block] {
			p.scheduler.Complete(nest)
		}
	}
}

func (p *Program) group(block *flow.Block, singly bool) []*Nest {
	g := &grouper{
		Program: p, block: block, singly: singly, followers: followersIn(block),
		nestOf: map[*ir.Buffer]*Nest{}, readers: map[*ir.Buffer][]*flow.Node{}, waiting: map[*ir.Buffer]int{}, stored: map[*ir.Buffer]bool{},
	}
	for _, exit := range block.Exits {
		g.stored[exit.Value] = true
	}
	for _, n := range block.Nodes {
		for _, base := range n.Bases() {
			g.stored[base] = true
		}
		for _, value := range analysis.Buffers(n.Exprs()...) {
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
			for _, value := range member.Results() {
				nest.Internal[value] = member.Forwards() && !g.stored[value]
			}
		}
	}
	return slices.DeleteFunc(g.nests, func(nest *Nest) bool { return len(nest.Members) == 0 })
}

// followersIn returns the longest chain after each node of nodes that cannot have what they need forwarded.
func followersIn(block *flow.Block) map[*flow.Node]int {
	followers := map[*flow.Node]int{}
	for _, n := range slices.Backward(block.Nodes) {
		for _, base := range n.Bases() {
			if def := block.Def(base); def != nil {
				followers[def] = max(followers[def], followers[n]+1)
			}
		}
		for _, load := range analysis.Loads(n.Exprs()...) {
			def, steps := block.Def(load.Buffer), 1
			if def == nil {
				continue
			}
			if (def.Kind == flow.Define || def.Forwards()) && slices.Equal(load.Args, def.Subs) {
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
	nest *Nest
	// reason is put into words only for the wait that decides.
	reason func() string
	// firm says that no nest could end it, which makes it the reason to give.
	firm bool
}

func (g *grouper) waits(n *flow.Node, reads []*ir.Buffer) []wait {
	var waits []wait
	for _, value := range reads {
		if nest := g.nestOf[value]; nest != nil {
			waits = append(waits, wait{nest.stage + 1, nest, func() string { return g.describeRead(n, value) }, g.block.Def(value).Kind != flow.Define})
		}
	}
	for _, base := range n.Bases() {
		waits = append(waits, g.waitsForBase(n, base)...)
	}
	return waits
}

func (g *grouper) waitsForBase(n *flow.Node, base *ir.Buffer) (waits []wait) {
	if nest, def := g.nestOf[base], g.block.Def(base); nest != nil {
		w := wait{nest.stage + 1, nil, describeUpdate(n, def, "written"), true}
		if n.Kind == flow.Total {
			// It fills another column of its base.
			w.nest, w.firm = nest, false
		} else if n.Kind == flow.Update && g.commutes(n, nest.stage) {
			if n.Accumulates() && n.Out.Type.Size() > 4 {
				// Without 64-bit atomics one invocation does all of a nest, and two nests would race.
				w.nest, w.firm = nest, false
			} else {
				w.stage = nest.stage
			}
		}
		waits = append(waits, w)
	}
	for _, reader := range g.readers[base] {
		// A copy of the base costs less than storing every step of the recurrence that n takes its values from.
		feeds := reader.Row.Op == flow.Recurrence && reader == g.block.Def(n.Value.Buffer)
		if nest := g.nestOf[reader.Out]; nest != nil && !feeds {
			waits = append(waits, wait{nest.stage + 1, nil, describeUpdate(n, reader, "read"), true})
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
		case n.Accumulates():
			// Each of those before def commutes with it, and so accumulates in the same way.
			return def.Op == n.Op
		case def.Accumulates() || steps == siblingWindow || !g.Disjoint(def.Subs, n.Subs, n.Axes):
			return false
		}
		base = def.Base
	}
	return true
}

func describeUpdate(n, earlier *flow.Node, verb string) func() string {
	return func() string {
		return fmt.Sprintf("rule %s updates %s, which rule %s must have %s first", n.Rule, n.Out.Name, earlier.Rule, verb)
	}
}

func (g *grouper) describeRead(n *flow.Node, value *ir.Buffer) string {
	def, reader := g.block.Def(value), n.Rule
	for _, u := range g.uses[value] {
		if u.reader.Rule == n.Rule || slices.Contains(n.Inlined, u.reader.Rule) {
			reader = u.reader.Rule
		}
	}
	switch {
	case def.Partial && slices.Equal(def.Axes, n.Axes):
		return fmt.Sprintf("rule %s adds a long sum in parts, to bound its rounding error", def.Rule)
	case def.Kind == flow.Total || def.Partial:
		return fmt.Sprintf("rule %s needs %s, to which all workgroups of rule %s contribute", reader, def.Subject(), def.Rule)
	case def.Purpose == flow.ForPass:
		return fmt.Sprintf("rule %s takes several passes for %s, whose rows may be too long for one workgroup", def.Rule, def.Variable)
	case n.Kind == flow.Along && def.Kind == flow.Along && def.Pos != n.Pos:
		return fmt.Sprintf("rule %s works along rows of %s, which rule %s must have finished", reader, def.Subject(), def.Rule)
	case def.Kind == flow.Update:
		return fmt.Sprintf("rule %s reads %s after rule %s has scattered into it", reader, value.Name, def.Rule)
	}
	return fmt.Sprintf("rule %s reads elements of %s that other workgroups of rule %s write", reader, def.Subject(), def.Rule)
}

func (g *grouper) place(n *flow.Node) {
	reads := analysis.Buffers(n.Exprs()...)
	for _, value := range reads {
		g.waiting[value]--
	}
	waits, pattern := g.waits(n, reads), g.patternOf(n)
	last := wait{reason: func() string { return "" }}
	for _, w := range waits {
		if w.stage > last.stage || w.stage == last.stage && w.firm {
			last = w
		}
	}
	if last.nest != nil && !slices.ContainsFunc(waits, func(w wait) bool { return w.stage == last.stage && w.nest != last.nest }) {
		refusal := g.join(last.nest, n, pattern, true)
		if refusal == unforwardable && g.FewestDispatches && g.joinTurned(last.nest, n) {
			return
		}
		if refusal == "" || refusal == unforwardable && g.joinShorter(last.nest, n, pattern) {
			return
		} else if refusal != unforwardable {
			last.reason = func() string { return refusal }
		}
	}
	for _, nest := range g.nests[max(len(g.nests)-siblingWindow, 0):] {
		// A later sibling is no gain if what follows n would then need a stage of its own.
		inTime := nest.stage == last.stage || nest.stage > last.stage && nest.stage+g.followers[n] <= g.latest
		if inTime && g.join(nest, n, pattern, false) == "" {
			return
		}
	}
	nest := &Nest{Axes: n.Axes, stage: last.stage, Unit: n.Unit, reason: last.reason()}
	nest.budget.admit(n.Exprs(), 0)
	g.nests, g.latest = append(g.nests, nest), max(g.latest, nest.stage)
	g.enter(nest, n, pattern)
}

func (g *grouper) patternOf(n *flow.Node) analysis.Pattern {
	if n.Kind == flow.Scan {
		return analysis.Prefix
	} else if n.Kind == flow.Along {
		return analysis.Along
	}
	pattern := analysis.Map
	for _, e := range analysis.Reductions(n.Exprs()...) {
		pattern = max(pattern, g.PatternOf(n.Axes, e))
	}
	return pattern
}

func (g *grouper) enter(nest *Nest, n *flow.Node, pattern analysis.Pattern) {
	nest.Members = append(nest.Members, n)
	if nest.Pattern = max(nest.Pattern, pattern); n.Workgroup != 0 {
		nest.Workgroup, nest.pinnedBy = n.Workgroup, n.PinnedBy
	}
	if len(n.Axes) < len(nest.Axes) {
		nest.Axes = n.Axes
	}
	nest.Rules = union(union(nest.Rules, n.Inlined...), n.Rule)
	for _, value := range analysis.Buffers(n.Exprs()...) {
		g.stored[value] = g.stored[value] || g.nestOf[value] != nest
	}
	for _, value := range n.Results() {
		g.nestOf[value] = nest
	}
}
