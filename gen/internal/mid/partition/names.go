package partition

import (
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A namer looks through the values that one node reads.
type namer struct {
	*flow.Spec
	block  *flow.Block
	reader *flow.Node
	// scores has the nodes that have become part of a score.
	scores []*flow.Node
	// absorbed has the loads whose values have come from an online reduction.
	absorbed []*ir.Expr
	// keys has the range that keyed gives to each pair of bounds. The namers of a block share it.
	keys map[[2]*ir.Expr]ir.Range
}

// keyed returns a reduction over one range with an index that is bound nowhere else. Reductions of equal extents
// share theirs, so a score's own would be renamed each time that it is expanded, and no two would look alike.
func (m *namer) keyed(e *ir.Expr) *ir.Expr {
	if len(e.Bound) != 1 {
		return e
	}
	own := e.Ranges()[0]
	key, known := m.keys[[2]*ir.Expr{own.Lo, own.Hi}]
	if !known {
		key = ir.Range{Index: m.LoopIndex(own.Index.Name, own.Lo, own.Hi).Var, Lo: own.Lo, Hi: own.Hi}
		m.keys[[2]*ir.Expr{own.Lo, own.Hi}] = key
	}
	at := m.Subst(e.Bound, []*ir.Expr{m.Var(key.Index)})
	return m.ReduceLike(e, at.Apply(e.Body()), at.Apply(e.Cond()), key)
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

// expand returns what a load stands for, or the load.
func (m *namer) expand(load *ir.Expr) *ir.Expr {
	def, value := m.block.Def(load.Buffer), load
	switch {
	case def == nil || def.Unit != m.reader.Unit || def.Workgroup != 0 || analysis.Size(def.Value) > maxTableSize:
	case def.Kind == flow.Define:
		value = m.ValueAt(def, load.Args)
	case def.Kind == flow.Update && m.covers(def, load):
		at := m.PointOf(def, load.Args)
		value = at.Apply(def.Value)
		// The condition only checks the write, and its fault stays.
		if check := at.Apply(def.Cond); analysis.IsCheck(check) {
			value = m.Select(check.Args[0], value, m.Fault(value.Type, int(check.Args[2].Bits)))
		}
	}
	if value == load || !analysis.HasLoops(value) {
		return value
	}
	// A reduction that was lifted out of the reader runs only if that has points.
	known := map[*ir.Expr]*ir.Expr{}
	for _, axis := range m.reader.Axes {
		known[m.Less(axis.Lo, axis.Hi)] = m.Bool(true)
	}
	return m.Replacer(known).Rewrite(value)
}

// covers reports whether an Update has written each element that a load reads.
func (m *namer) covers(def *flow.Node, load *ir.Expr) bool {
	unconditional := def.Cond.IsBool(true) || analysis.IsCheck(def.Cond) && def.Cond.Args[1].IsBool(true)
	if def.Accumulates() || !unconditional {
		return false
	}
	axes := def.Axes
	for i, sub := range load.Args {
		if def.Subs[i].OnHost() && def.Subs[i] == sub {
			continue
		} else if len(axes) == 0 || def.Subs[i].Var != axes[0].Index {
			return false
		}
		end := axes[0].Hi
		axes = axes[1:]
		own := slices.ContainsFunc(slices.Collect(maps.Values(m.keys)), func(r ir.Range) bool { return r.Index == sub.Var && r.Hi == end && m.NotNegative(r.Lo) })
		if !own && !m.Inside(sub, end).IsBool(true) {
			return false
		}
	}
	return len(axes) == 0
}

// expandScores expands the loads of a score that are as large as it, or tables. It leaves the operands of its reductions.
func (m *namer) expandScores(score *ir.Expr, k *ir.Var, names int) *ir.Expr {
	outside := func(e *ir.Expr) bool { return len(e.Bound) > 0 || e.Has&ir.HasLoad == 0 || !e.Uses(k) }
	return m.Rewriter(outside, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpLoad || names == 0 {
			return e
		}
		value := m.expand(e)
		if value == e || len(e.Free) < len(score.Free) && !outgrowsKeys(value, k) {
			return e
		}
		if value = m.expandScores(value, k, names-1); analysis.Size(value) > maxTableSize {
			return e
		}
		m.scores = append(m.scores, m.block.Def(e.Buffer))
		return value
	}).Rewrite(score)
}

// outgrowsKeys reports whether a value has more points than the keys that it is made from.
func outgrowsKeys(value *ir.Expr, k *ir.Var) bool {
	keys := slices.DeleteFunc(analysis.Loads(value), func(load *ir.Expr) bool { return !load.Uses(k) })
	return slices.ContainsFunc(value.Free, func(v *ir.Var) bool {
		return !slices.ContainsFunc(keys, func(load *ir.Expr) bool { return load.Uses(v) })
	})
}
