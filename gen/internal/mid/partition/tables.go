package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// accessWork is the arithmetic that takes as long as writing or reading an element of a large value.
const accessWork = 40

// InlineTables computes tables of all pairs inside the reductions that read them, if tiles can then run those. However a spec
// names the steps on the way, later passes see one form, and nothing is stored that is far larger than what it is made from.
//
//	d[i, k] = sum(f(x[i, e], c[k, e]) for e); m[i] = min(d[i, k] for k)    becomes    m[i] = min(sum(f(x[i, e], c[k, e]) for e) for k)
func InlineTables(p *flow.Program, machine *target.Machine, tiles TilesPairs) {
	for _, block := range flow.Blocks(p.Items) {
		t := &tables{splitter: &splitter{Program: p, Machine: machine, block: block, tiles: tiles}, stored: map[*ir.Buffer]bool{}}
		for _, exit := range block.Exits {
			t.stored[exit.Value] = true
		}
		for _, n := range block.Nodes {
			for _, base := range n.Bases() {
				t.stored[base] = true
			}
		}
		// A table that turns out to be stored is no longer part of others, which must then be judged again.
		for rounds := 0; rounds < maxTableRounds && t.expand(); rounds++ {
			if !t.reject() {
				t.commit()
				break
			}
		}
	}
}

// maxTableRounds keeps the pass linear, and maxTableSize bounds the expression nodes of a table.
const (
	maxTableRounds = 6
	maxTableSize   = 1200
)

type tables struct {
	*splitter
	// stored has the values that reach memory.
	stored map[*ir.Buffer]bool
	// expanded has a copy of each node with the tables in it, and defs those that make tables.
	expanded []*flow.Node
	defs     map[*ir.Buffer]*flow.Node
	// took has the tables that are in each copy, through others too.
	took map[*flow.Node][]*ir.Buffer
}

// expand finds the tables that are not known to be stored, and reports whether there are any.
func (t *tables) expand() bool {
	t.expanded, t.defs, t.took = nil, map[*ir.Buffer]*flow.Node{}, map[*flow.Node][]*ir.Buffer{}
	for _, source := range t.block.Nodes {
		n := *source
		if len(t.defs) > 0 {
			n.Rewrite(t.LoadRewriter(func(load *ir.Expr) *ir.Expr {
				def := t.defs[load.Buffer]
				if def == nil {
					return load
				}
				for _, table := range append(slices.Clip(t.took[def]), def.Out) {
					if !slices.Contains(t.took[&n], table) {
						t.took[&n] = append(t.took[&n], table)
					}
				}
				return t.block.Expand(t.Spec, def, load)
			}).Rewrite)
		}
		if t.expanded = append(t.expanded, &n); t.isTable(&n) {
			t.defs[n.Out] = &n
		}
	}
	return len(t.defs) > 0
}

// isTable reports whether n has two long axes on both of which none of its loads depends.
func (t *tables) isTable(n *flow.Node) bool {
	if n.Kind != flow.Define || len(n.Axes) < 2 || t.stored[n.Out] || n.Value.Has&(ir.HasFault|ir.HasLoop) != 0 || analysis.Size(n.Value) > maxTableSize {
		return false
	}
	if len(t.Attentions(n.Axes, n.Exprs())) > 0 {
		// It is no larger than its queries, and has tiles of its own.
		return false
	}
	loads := analysis.Loads(n.Value)
	for i, one := range n.Axes {
		for _, other := range n.Axes[:i] {
			both := func(e *ir.Expr) bool { return e.Uses(one.Index) && e.Uses(other.Index) }
			if both(n.Value) && !slices.ContainsFunc(loads, both) && !t.HasAtMost([]ir.Range{one, other}, t.Recomputable) {
				return true
			}
		}
	}
	return false
}

// reject marks as stored the tables that some reader cannot take in, or only at a loss. It reports whether there are any.
func (t *tables) reject() (some bool) {
	// passes has how often a table has been computed by the time that a value is there, and total how often in all.
	passes, total := map[*ir.Buffer]map[*ir.Buffer]int{}, map[*ir.Buffer]int{}
	for i, n := range t.expanded {
		before := map[*ir.Buffer]int{}
		for _, value := range analysis.Buffers(n.Exprs()...) {
			for table, count := range passes[value] {
				before[table] = max(before[table], count)
			}
		}
		for _, value := range n.Results() {
			passes[value] = before
		}
		if t.defs[n.Out] != nil || len(t.took[n]) == 0 {
			continue
		}
		suits := t.takesIn(t.block.Nodes[i], n)
		for _, table := range t.took[n] {
			before[table]++
			total[table] = max(total[table], before[table])
			// What the reader names is stored, and what only that needs is left to be judged as its part.
			named := slices.Contains(analysis.Buffers(t.block.Nodes[i].Exprs()...), table)
			if !suits && named || !t.repays(t.defs[table], total[table]) {
				t.stored[table], some = true, true
			}
		}
	}
	if some {
		t.storeSources()
	}
	return some
}

// storeSources gives up the tables from which a stored one is made.
func (t *tables) storeSources() {
	for table, def := range t.defs {
		if t.stored[table] {
			for _, source := range t.took[def] {
				t.stored[source] = true
			}
		}
	}
}

// takesIn reports whether a node reads tables only in reductions that tiles can run in its expanded form.
func (t *tables) takesIn(source, n *flow.Node) bool {
	if n.Kind != flow.Define && n.Kind != flow.Update || slices.ContainsFunc(t.took[n], func(table *ir.Buffer) bool {
		return t.defs[table].Unit != n.Unit || t.defs[table].Workgroup+n.Workgroup != 0 || t.outdated(t.defs[table], n)
	}) {
		return false
	}
	outside := false
	ir.Walk(func(e *ir.Expr) bool {
		outside = outside || t.defs[e.Buffer] != nil
		return len(e.Bound) == 0
	}, source.Exprs()...)
	// Only the points of a jam share the work on a pair.
	repeats := slices.ContainsFunc(analysis.Loads(source.Exprs()...), func(load *ir.Expr) bool {
		others := slices.DeleteFunc(slices.Clone(n.Axes), func(axis ir.Range) bool { return load.Uses(axis.Index) })
		return t.defs[load.Buffer] != nil && analysis.HasLoops(t.defs[load.Buffer].Value) && !t.HasAtMost(others, analysis.MaxJammed)
	})
	own := analysis.Reductions(source.Exprs()...)
	return !outside && !repeats && !slices.ContainsFunc(analysis.Reductions(n.Exprs()...), func(e *ir.Expr) bool {
		return !slices.Contains(own, e) && !t.hasPairs(n.Axes, e) && !t.isCheapOperand(n.Axes, e)
	})
}

// isCheapOperand reports whether e is a contraction whose operands cost little beside the many terms that a tile makes of each element.
func (t *tables) isCheapOperand(axes []ir.Range, e *ir.Expr) bool {
	c, ok := t.ContractionOf(axes, e)
	return ok && t.RegisterTiles && c.IsLight() && !analysis.HasLoops(c.Body) && analysis.Work(c.Body) <= 2*accessWork
}

// outdated reports whether a source of a table is updated by the time of its reader, which would then need a copy of it.
func (t *tables) outdated(def, reader *flow.Node) bool {
	sources := analysis.Buffers(def.Value)
	return slices.ContainsFunc(t.expanded[:slices.Index(t.expanded, reader)+1], func(n *flow.Node) bool {
		return slices.ContainsFunc(n.Bases(), func(base *ir.Buffer) bool { return slices.Contains(sources, base) })
	})
}

// repays reports whether computing a table in each of several passes costs less than writing it once and reading it in each.
func (t *tables) repays(def *flow.Node, passes int) bool {
	if passes == 1 || !analysis.HasLoops(def.Value) && !t.HasAtMost(def.Axes, t.BusyProduct) {
		return true
	}
	work := analysis.Work(def.Value)
	for _, e := range analysis.Reductions(def.Value) {
		work += t.Trips(e) * max(analysis.Work(e.Body())-len(analysis.Loads(e)), 1)
	}
	return (passes-1)*work <= (passes+1)*accessWork
}

func (t *tables) commit() {
	for i, n := range t.block.Nodes {
		expanded := t.expanded[i]
		for _, table := range t.took[expanded] {
			if rule := t.defs[table].Rule; !slices.Contains(expanded.Inlined, rule) {
				expanded.Inlined = append(slices.Clip(expanded.Inlined), rule)
			}
		}
		*n = *expanded
	}
	t.block.Prune()
}
