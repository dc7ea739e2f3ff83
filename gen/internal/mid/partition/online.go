package partition

import (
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
	attentions := findAttentions(p)
	if len(attentions) > 0 {
		// Scores that something else needs are stored anyway, and then cheaper to read.
		trial := p.Clone()
		replaceValues(trial, attentions)
		made := map[*ir.Buffer]bool{}
		for _, block := range flow.Blocks(trial.Items) {
			for _, n := range block.Nodes {
				made[n.Out] = true
			}
		}
		replaceValues(p, slices.DeleteFunc(attentions, func(a attention) bool {
			return slices.ContainsFunc(a.names.scores, func(table *flow.Node) bool { return made[table.Out] && analysis.HasLoops(table.Value) })
		}))
	}
	for _, block := range flow.Blocks(p.Items) {
		joinLongRows(&splitter{Program: p, Machine: machine, block: block})
	}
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

func findAttentions(p *flow.Program) (found []attention) {
	for _, block := range flow.Blocks(p.Items) {
		for _, n := range block.Nodes {
			if n.Kind != flow.Define || n.Workgroup != 0 {
				continue
			}
			for _, e := range analysis.Reductions(n.Value) {
				names := &namer{Spec: p.Spec, block: block, reader: n}
				if value := names.attend(e); value != nil {
					found = append(found, attention{n.Out, value, names})
					break
				}
			}
		}
	}
	return found
}

// A namer looks through the values that one node reads.
type namer struct {
	*flow.Spec
	block  *flow.Block
	reader *flow.Node
	// scores has the nodes that have become part of a score.
	scores []*flow.Node
	// ranges has those of the reductions that have been met.
	ranges []ir.Range
}

func (m *namer) definitions() analysis.Definitions {
	return analysis.Definitions{Expand: m.expand, Scores: func(score *ir.Expr, k *ir.Var) *ir.Expr { return m.expandScores(score, k, maxNames) }}
}

// rules returns those whose work has become part of a score.
func (m *namer) rules() (rules []string) {
	for _, n := range m.scores {
		if !slices.Contains(rules, n.Rule) {
			rules = append(rules, n.Rule)
		}
	}
	return rules
}

// maxNames bounds the chain of names that leads to a score or to a total.
const maxNames = 12

// expand returns what a load stands for, or the load. It takes one that is checked too.
func (m *namer) expand(load *ir.Expr) *ir.Expr {
	def, value := m.block.Def(load.Buffer), load
	switch {
	case def == nil || def.Unit != m.reader.Unit || def.Workgroup != 0 || analysis.Size(def.Value) > maxTableSize:
	case def.Kind == flow.Define:
		value = m.ValueAt(def, load.Args)
	case def.Kind == flow.Update && m.covers(def, load):
		value = m.ValueAt(def, load.Args)
		// The condition only checks the write, and its fault stays.
		coords := m.Vars(def.Axes)
		for i, index := range coords {
			coords[i] = load.Args[slices.Index(def.Subs, index)]
		}
		if check := m.At(def.Axes, coords).Apply(def.Cond); analysis.IsCheck(check) {
			value = m.Select(check.Args[0], value, m.Fault(value.Type, int(check.Args[2].Bits)))
		}
	}
	for _, e := range analysis.Reductions(value) {
		m.ranges = append(m.ranges, e.Ranges()...)
	}
	return value
}

// covers reports whether an Update has written each element that a load reads.
func (m *namer) covers(def *flow.Node, load *ir.Expr) bool {
	unconditional := def.Cond.IsBool(true) || analysis.IsCheck(def.Cond) && def.Cond.Args[1].IsBool(true)
	if def.Accumulates() || !unconditional || !slices.Equal(def.Subs, m.Vars(def.Axes)) {
		return false
	}
	for axis, sub := range load.Args {
		end := def.Axes[axis].Hi
		own := slices.ContainsFunc(m.ranges, func(r ir.Range) bool { return r.Index == sub.Var && r.Hi == end && m.NotNegative(r.Lo) })
		if !own && !m.Inside(sub, end).IsBool(true) {
			return false
		}
	}
	return true
}

// expandScores expands the loads of a score that are as large as it, or cheap. It leaves the operands of its reductions.
func (m *namer) expandScores(score *ir.Expr, k *ir.Var, names int) *ir.Expr {
	outside := func(e *ir.Expr) bool { return len(e.Bound) > 0 || e.Has&ir.HasLoad == 0 || !e.Uses(k) }
	return m.Rewriter(outside, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpLoad || names == 0 {
			return e
		}
		value := m.expand(e)
		if value == e || len(e.Free) < len(score.Free) && analysis.HasLoops(value) && !m.isTable(value, k) {
			return e
		}
		if value = m.expandScores(value, k, names-1); analysis.Size(value) > maxTableSize {
			return e
		}
		m.scores = append(m.scores, m.block.Def(e.Buffer))
		return value
	}).Rewrite(score)
}

// isTable reports whether a value has more points than the keys that it is made from.
func (m *namer) isTable(value *ir.Expr, k *ir.Var) bool {
	keys := analysis.KeyLoads(value, k)
	return slices.ContainsFunc(value.Free, func(v *ir.Var) bool {
		return !slices.ContainsFunc(keys, func(load *ir.Expr) bool { return load.Uses(v) })
	})
}

// attend returns the reader's value with the sum e as an attention, or nil if it is none.
func (m *namer) attend(e *ir.Expr) *ir.Expr {
	m.ranges = e.Ranges()
	w, ok := m.WeightedOf(e, m.definitions())
	if !ok || w.Value == nil {
		return nil
	}
	online, checked := m.withoutChecks(m.Online(w))
	att, ok := m.AttentionOf(m.reader.Axes, online)
	if !ok || !m.HasTiles(att) && m.losesTiles(att) {
		return nil
	}
	value := m.Replacer(map[*ir.Expr]*ir.Expr{e: checked(m.FromOnline(w, online))}).Rewrite(m.reader.Value)
	if value = m.absorb(value, w, online, maxNames); len(m.Attentions(m.reader.Axes, []*ir.Expr{value})) != 1 {
		return nil
	}
	return value
}

// losesTiles reports whether stored scores would be a tiled product, of many rows that meet the same keys.
func (m *namer) losesTiles(att analysis.Attention) bool {
	keys := analysis.KeyLoads(att.Score, att.Key.Index)
	rows := slices.DeleteFunc(slices.Concat(att.Batch, att.Rows), func(axis ir.Range) bool {
		return slices.ContainsFunc(keys, func(load *ir.Expr) bool { return load.Uses(axis.Index) })
	})
	return !m.HasAtMost(rows, 2*analysis.MaxJammed)
}

// absorb has e take the maximum and the total of w's weights from the online reduction, also where it reads them by name.
func (m *namer) absorb(e *ir.Expr, w analysis.Weighted, online *ir.Expr, names int) *ir.Expr {
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(part *ir.Expr) bool {
		switch {
		case part.Op == ir.OpLoad && names > 0 && len(part.Free) < len(m.reader.Axes):
			if value := m.expand(part); value != part {
				if absorbed := m.absorb(value, w, online, names/2); absorbed != value {
					images[part] = absorbed
				}
			}
		case part.Op != ir.OpReduce:
		case m.IsTopOf(w, part, m.definitions()):
			images[part] = online
		default:
			if total, ok := m.WeightedOf(part, m.definitions()); ok && m.IsTotalOf(w, total) {
				images[part] = m.absorb(m.FromOnline(total, online), w, online, names/2)
			}
		}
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
			names := &namer{Spec: b.Spec, block: b.block, reader: n, ranges: e.Ranges()}
			defs := analysis.Definitions{Expand: names.expand, Scores: analysis.NoDefinitions.Scores}
			w, ok := b.WeightedOf(e, defs)
			if !ok || w.Value != nil || w.Rounded != 0 || e.Has&ir.HasFault != 0 || !analysis.Storable(e.Ranges()) || b.HasAtMost(e.Ranges(), b.LongRow-1) {
				continue
			}
			top := b.block.Def(w.Top.Buffer)
			if top != nil && top.Value.Op == ir.OpReduce && slices.Equal(top.Axes, n.Axes) && slices.Equal(top.Subs, w.Top.Args) && !analysis.HasLoops(w.Score) {
				top.Value = b.Online(w)
				n.Value = b.Replacer(map[*ir.Expr]*ir.Expr{e: b.FromOnline(w, top.Value)}).Rewrite(n.Value)
			}
		}
	}
	b.block.Prune()
}

// splitAttention divides the keys among workgroups if the rows are too few, and returns what finishes their results, or nil.
func (b *splitter) splitAttention(n *flow.Node, att analysis.Attention) *ir.Expr {
	e, rows := att.Reduction, slices.Concat(att.Batch, att.Rows)
	keys := b.Expected([]ir.Range{att.Key}, e)
	elements := b.Product(keys, b.Points(att.Cols))
	short := b.Less(elements, b.Int(int64(4*b.LongRow))).IsBool(true)
	if b.FewestDispatches || short || !b.HasAtMost(rows, 2*b.BusyRows) && !b.mayBeFew(rows, elements) {
		return nil
	}
	wanted := b.CeilQuo(b.Int(int64(4*b.BusyRows)), b.Max(b.Points(att.Batch), b.Int(1)))
	count := b.Between(b.Min(wanted, b.Quo(keys, b.Int(int64(4*b.TermsPerPartial)))), 1, b.MaxPartials)
	if count.IsInt(1) {
		return nil
	}
	// The chunks divide the keys that count, so that a cache that is part full keeps all workgroups busy.
	lo, hi := b.Ends(att.Limits)
	length, p := b.Max(b.Sub(b.Max(hi, lo), lo), b.Int(0)), b.Index("chunk", b.Int(0), count)
	size := b.CeilQuo(length, count)
	done := b.Min(b.Mul(p, size), length)
	first := b.Max(b.Add(lo, done), b.Int(0))
	own := ir.Range{Index: att.Key.Index, Lo: first, Hi: b.Min(b.Add(first, b.Min(size, b.Sub(length, done))), att.Key.Hi)}
	// All components move to the parts' axes at once, and so stay one reduction.
	ranges := append([]ir.Range{{Index: p.Var, Lo: b.Int(0), Hi: count}}, n.Axes...)
	axes, coords := b.Axes(ir.Extents(ranges))
	part := b.Onto(ranges, coords).Apply(b.Rebound(e, []ir.Range{own}))
	return b.finish(e, b.addParts(n, part, axes[0], axes[1:]), b.Vars(n.Axes))
}
