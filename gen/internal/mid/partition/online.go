package partition

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// Online takes a maximum and the sums that it weighs in one pass, where that saves storing scores or a dispatch over long rows.
// It finds them from the arithmetic, however the spec names the steps.
//
//	s[i, j] = f(i, j); m[i] = max(s[i, j] for j); y[i, e] = sum(exp(s[i, j] - m[i]) * v[j, e] for j)
//	becomes    y[i, e] = online((f(i, j), 1, v[j, e]) for j).2
func Online(p *flow.Program, machine *target.Machine) {
	if !machine.RegisterTiles || p.NoFuse {
		return
	}
	if !takeBackward(p) {
		takeAttentions(p, nil)
	}
	for _, block := range flow.Blocks(p.Items) {
		joinLongRows(&splitter{Program: p, Machine: machine, block: block})
	}
}

// takeAttentions takes those whose scores then need not be stored. Sums have already taken in the tables in mixed.
func takeAttentions(p *flow.Program, mixed []*flow.Node) {
	attentions := findAttentions(p, mixed)
	if len(attentions) == 0 {
		return
	}
	// Scores that something else needs are stored anyway, and then cheaper to read.
	trial := p.Clone()
	replaceValues(trial, attentions)
	made := madeIn(trial)
	replaceValues(p, slices.DeleteFunc(attentions, func(a attention) bool {
		return slices.ContainsFunc(a.names.scores, func(table *flow.Node) bool { return made[table.Out] && isCostly(table) })
	}))
}

func madeIn(p *flow.Program) map[*ir.Buffer]bool {
	made := map[*ir.Buffer]bool{}
	for _, block := range flow.Blocks(p.Items) {
		for _, n := range block.Nodes {
			made[n.Out] = true
		}
	}
	return made
}

// An attention is a new value for a node, and the nodes that it takes in.
type attention struct {
	out   *ir.Buffer
	value *ir.Expr
	names *namer
}

func replaceValues(p *flow.Program, attentions []attention) {
	for _, block := range flow.Blocks(p.Items) {
		for _, a := range attentions {
			if n := block.Def(a.out); n != nil {
				n.Value, n.Inlined = a.value, a.names.rules()
			}
		}
	}
	flow.DropDead(p)
}

func findAttentions(p *flow.Program, mixed []*flow.Node) (found []attention) {
	for _, block := range flow.Blocks(p.Items) {
		first, keys := len(found), map[[2]*ir.Expr]ir.Range{}
		try := func(n *flow.Node, rewrite func(*namer) *ir.Expr) {
			names := &namer{Spec: p.Spec, block: block, reader: n, keys: keys}
			if n.Kind != flow.Define || n.Workgroup != 0 || slices.ContainsFunc(found[first:], func(a attention) bool { return a.out == n.Out }) {
				return
			}
			if value := rewrite(names); value != nil {
				found = append(found, attention{n.Out, value, names})
			}
		}
		tables := slices.Clone(mixed)
		for _, n := range block.Nodes {
			if analysis.HasLoops(n.Value) {
				try(n, func(m *namer) *ir.Expr { return m.attend(n.Value, n.Value) })
			} else if len(found) > first {
				try(n, (*namer).normalise)
			}
		}
		for _, a := range found[first:] {
			tables = append(tables, a.names.scores...)
		}
		for _, n := range block.Nodes {
			if len(tables) > 0 && analysis.HasLoops(n.Value) {
				try(n, func(m *namer) *ir.Expr { return m.summarise(tables) })
			}
		}
	}
	return found
}

// attend returns a value with a sum in one of its parts as an attention, or nil if there is none.
func (m *namer) attend(value, part *ir.Expr) *ir.Expr {
	for _, e := range analysis.Reductions(part) {
		m.scores = nil
		w, ok := m.WeightedOf(m.keyed(e), m.definitions())
		if !ok || w.Value == nil {
			continue
		}
		online := m.Online(w)
		if att, ok := m.AttentionOf(m.reader.Axes, online); !ok || !m.HasTiles(att) && m.losesTiles(att) || m.repeatsScores(att) {
			continue
		}
		w.Checked = append(w.Checked, w.Value)
		if taken := m.takeOnline(value, e, &w, online); taken != nil && len(m.Attentions(m.reader.Axes, []*ir.Expr{taken})) == 1 {
			return taken
		}
	}
	return nil
}

// takeOnline has a value take the sum e, which is w, and the maximum and the total of its weights, from an online reduction. It may return nil.
func (m *namer) takeOnline(value, e *ir.Expr, w *analysis.Weighted, online *ir.Expr) *ir.Expr {
	// The checks of all that is absorbed stand before the sum, and are known only afterwards.
	sum := m.NewVar("sum", w.Sum.Type)
	value = m.absorb(m.Replacer(map[*ir.Expr]*ir.Expr{e: m.Var(sum)}).Rewrite(value), w, online, maxNames)
	finished := m.absorb(m.FromOnline(*w, online), w, online, maxNames)
	if finished = withFaults(m.Analyzer, finished, w.Sum, w.Checked); finished == nil {
		return nil
	}
	return m.Subst([]*ir.Var{sum}, []*ir.Expr{finished}).Apply(value)
}

// normalise returns the value of a reader that divides a weighted sum, which has a name of its own, by the total of its weights.
func (m *namer) normalise() *ir.Expr {
	for _, load := range analysis.Loads(m.reader.Value) {
		own := !slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Op != ir.OpVar && !sub.IsInt(0) })
		if !own || len(load.Free) != len(m.reader.Axes) {
			continue
		}
		sum := m.expand(load)
		if value := m.attend(m.Replacer(map[*ir.Expr]*ir.Expr{load: sum}).Rewrite(m.reader.Value), sum); value != nil && m.absorbs(load) {
			return value
		}
	}
	return nil
}

// absorbs reports whether one of the reader's own loads, other than except, has been absorbed.
func (m *namer) absorbs(except *ir.Expr) bool {
	return slices.ContainsFunc(analysis.Loads(m.reader.Value), func(load *ir.Expr) bool { return load != except && slices.Contains(m.absorbed, load) })
}

// summarise returns the value of a reader that takes the maximum or the total of an attention's scores, with those computed again.
// It is there for what else needs them, such as a log-sum-exp that is an output.
func (m *namer) summarise(tables []*flow.Node) *ir.Expr {
	for _, e := range analysis.Reductions(m.reader.Value) {
		m.scores = nil
		var value *ir.Expr
		keyed := m.keyed(e)
		if w, ok := m.WeightedOf(keyed, m.definitions()); ok && w.Value == nil {
			value = m.takeOnline(m.reader.Value, e, &w, m.Online(w))
		} else if e.Reduction == ir.Max && len(e.Bound) == 1 && e.Type.IsFloat() {
			score := m.definitions().Scores(keyed.Body(), keyed.Bound[0])
			top := m.Online(analysis.Weighted{Sum: keyed, Score: m.WithoutChecks(score)})
			if top = withFaults(m.Analyzer, top, keyed, []*ir.Expr{score}); top != nil {
				value = m.Replacer(map[*ir.Expr]*ir.Expr{e: top}).Rewrite(m.reader.Value)
			}
		}
		if value != nil && slices.ContainsFunc(m.scores, func(n *flow.Node) bool { return isCostly(n) && slices.Contains(tables, n) }) {
			return value
		}
	}
	return nil
}

// isCostly reports whether a table has the product in a score, written out or not.
func isCostly(table *flow.Node) bool {
	const cheapLoads = 3
	return analysis.HasLoops(table.Value) || len(analysis.Loads(table.Value)) > cheapLoads
}

// losesTiles reports whether stored scores would be a tiled product, of many rows that meet the same keys.
func (m *namer) losesTiles(att analysis.Attention) bool {
	keys := analysis.KeyLoads(att.Score, att.Key.Index)
	rows := slices.DeleteFunc(slices.Concat(att.Batch, att.Rows), func(axis ir.Range) bool {
		return slices.ContainsFunc(keys, func(load *ir.Expr) bool { return load.Uses(axis.Index) })
	})
	return !m.HasAtMost(rows, 2*analysis.MaxJammed)
}

// repeatsScores reports whether the values are so wide that computing the scores for each tile of their columns adds over half to the work.
func (m *namer) repeatsScores(att analysis.Attention) bool {
	cols, _ := m.Fixed(att.Cols)
	depth := 0
	for _, e := range analysis.Reductions(att.Score) {
		terms, _ := m.Fixed(e.Ranges())
		depth += cmp.Or(terms, cols)
	}
	return 2*depth*((cols-1)/tileCols) > depth+cols
}

// absorb has e take the maximum and the total of w's weights from the online reduction, also where it reads them by name.
func (m *namer) absorb(e *ir.Expr, w *analysis.Weighted, online *ir.Expr, names int) *ir.Expr {
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(part *ir.Expr) bool {
		switch {
		case part.Op == ir.OpLoad && names > 0 && len(part.Free) < len(m.reader.Axes):
			if value := m.expand(part); value != part {
				if absorbed := m.absorb(value, w, online, names/2); absorbed != value {
					images[part], m.absorbed = absorbed, append(m.absorbed, part)
				}
			}
		case part.Op != ir.OpReduce:
		case part.Reduction == ir.Max:
			if checked, ok := m.TopOf(*w, part, m.definitions()); ok && w.Scale == nil {
				images[part], w.Checked = online, append(w.Checked, checked)
			}
		default:
			total, ok := m.WeightedOf(m.keyed(part), m.definitions())
			if !ok {
				break
			}
			if checked, ok := m.TotalOf(*w, total); ok {
				w.Checked = append(w.Checked, checked...)
				images[part] = m.absorb(m.FromOnline(total, online), w, online, names/2)
			}
		}
		// What is inside another reduction has other points.
		return len(part.Bound) == 0
	}, e)
	return m.Replacer(images).Rewrite(e)
}

// joinLongRows has the rows that will be split take their maximum with their total, which saves a dispatch and a pass over them.
func joinLongRows(b *splitter) {
	for _, n := range b.block.Nodes {
		if n.Kind != flow.Define || !b.HasAtMost(n.Axes, b.BusyRows) && !b.FewRows {
			continue
		}
		for _, e := range analysis.Reductions(n.Value) {
			names := &namer{Spec: b.Spec, block: b.block, reader: n}
			defs := analysis.Definitions{Expand: names.expand, Scores: analysis.NoDefinitions.Scores}
			w, ok := b.WeightedOf(e, defs)
			if !ok || !w.IsPlainTotal() || hasFault(e) || !analysis.Storable(e.Ranges()) || b.HasAtMost(e.Ranges(), b.LongRow-1) {
				continue
			}
			top := b.block.Def(w.Top.Buffer)
			if top != nil && top.Value.Op == ir.OpReduce && slices.Equal(top.Axes, n.Axes) && slices.Equal(top.Subs, w.Top.Args) {
				top.Value = b.Online(w)
				n.Value = b.Replacer(map[*ir.Expr]*ir.Expr{e: b.FromOnline(w, top.Value)}).Rewrite(n.Value)
			}
		}
	}
	b.block.Prune()
}
