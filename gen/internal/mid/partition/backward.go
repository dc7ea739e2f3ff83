package partition

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

// takeBackward takes attentions together with their backward passes, whose sums compute the scores again. It reports whether it found any.
//
//	p[i, j] = exp(s[i, j] - m[i]); dv[j, e] = sum(p[i, j] * dy[i, e] for i)
//	becomes    dv[j, e] = sum(exp(sum(q[i, d] * k[j, d] for d) - m[i]) * dy[i, e] for i)
func takeBackward(p *flow.Program) bool {
	if !slices.ContainsFunc(flow.Blocks(p.Items), func(block *flow.Block) bool { return len(weightsIn(block)) > 0 }) {
		return false
	}
	// A table that something else needs is stored anyway, and then cheaper to read.
	for stored := map[*ir.Buffer]bool{}; ; {
		trial, tables := p.Clone(), []*flow.Node(nil)
		for _, block := range flow.Blocks(trial.Items) {
			x := &mixer{Spec: trial.Spec, block: block, weights: weightsIn(block), stored: stored, keys: map[[2]*ir.Expr]ir.Range{}}
			block.Rebuild(x.add)
			if x.backward {
				tables = append(tables, x.tables...)
			} else {
				x.undo()
			}
		}
		if len(tables) == 0 {
			return false
		}
		flow.DropDead(trial)
		takeAttentions(trial, tables)
		made, known := madeIn(trial), len(stored)
		for _, table := range tables {
			if made[table.Out] {
				stored[table.Out] = true
			}
		}
		if len(stored) == known {
			for _, block := range flow.Blocks(trial.Items) {
				shareSummaries(trial.Spec, block)
			}
			p.Items = trial.Items
			return true
		}
	}
}

// weightsIn returns the tables that are made, element by element, from an exp(s - m).
func weightsIn(block *flow.Block) map[*ir.Buffer]bool {
	weights := map[*ir.Buffer]bool{}
	for _, n := range block.Nodes {
		if weight := findWeight(n.Value, weights); weight != nil && n.Kind == flow.Define && len(weight.Free) == len(n.Axes) {
			weights[n.Out] = true
		}
	}
	return weights
}

// findWeight returns an exp(s - m) in e, or a load of weights. It does not look inside reductions.
func findWeight(e *ir.Expr, weights map[*ir.Buffer]bool) (found *ir.Expr) {
	ir.Walk(func(part *ir.Expr) bool {
		if found == nil && len(part.Free) > 1 && (weights[part.Buffer] || part.Op == ir.OpExp && isShifted(part.Args[0])) {
			found = part
		}
		return found == nil && len(part.Bound) == 0
	}, e)
	return found
}

// isShifted reports whether an exponent is a difference, or may be the name of one.
func isShifted(e *ir.Expr) bool {
	return e.Op == ir.OpSub || e.Op == ir.OpLoad || (e.Op == ir.OpMul || e.Op == ir.OpDiv) && slices.ContainsFunc(e.Args, isShifted)
}

// A mixer puts the tables of one block inside the sums that they weigh.
type mixer struct {
	*flow.Spec
	block           *flow.Block
	weights, stored map[*ir.Buffer]bool
	keys            map[[2]*ir.Expr]ir.Range
	// tables has the costly ones that it has taken in, and before the nodes as they were.
	tables []*flow.Node
	before []*flow.Node
	// backward says that some sum is not one of a forward pass.
	backward bool
}

func (x *mixer) undo() {
	x.block.Rebuild(func(*flow.Node) {})
	for _, n := range x.before {
		x.block.Add(n)
	}
}

func (x *mixer) add(n *flow.Node) {
	old := *n
	x.before = append(x.before, &old)
	x.rewrite(n)
	x.block.Add(n)
}

// rewrite has a node compute the weights of its sums.
func (x *mixer) rewrite(n *flow.Node) {
	if n.Kind != flow.Define && n.Kind != flow.Update || n.Workgroup != 0 || !analysis.Storable(n.Axes) {
		return
	}
	images := map[*ir.Expr]*ir.Expr{}
	for _, e := range analysis.Reductions(n.Value) {
		weight := findWeight(e.Body(), x.weights)
		if e.Reduction != ir.Sum || e.Type != plan.F32 || weight == nil || !weight.UsesAny(e.Bound) {
			continue
		}
		var image *ir.Expr
		switch hasColumns := slices.ContainsFunc(e.Free, func(v *ir.Var) bool { return !weight.Uses(v) && e.Body().Uses(v) }); {
		case !hasColumns:
			image = x.throughValues(n, e)
		case len(e.Bound) > 1:
			image = x.byGroups(n, e)
		default:
			image = x.mix(n, e)
		}
		if image != nil {
			images[e] = image
		}
	}
	if len(images) > 0 {
		n.Value = x.Replacer(images).Rewrite(n.Value)
	}
}

// addSum adds a node for a sum that helps to compute n, and returns its value at the points of ranges.
func (x *mixer) addSum(n *flow.Node, ranges []ir.Range, sum *ir.Expr) *ir.Expr {
	part := x.Define(flow.Temp(partsName(n), sum.Type, ir.Extents(ranges)), ranges, sum, partsOrigin(n))
	x.rewrite(part)
	x.block.Add(part)
	return x.Load(part.Out, x.Vars(ranges)...)
}

// byGroups returns a sum over the keys and over more, such as the heads that share them, from sums over the keys alone. It may return nil.
func (x *mixer) byGroups(n *flow.Node, e *ir.Expr) *ir.Expr {
	ranges, at := e.Ranges(), 0
	for i, r := range ranges {
		if x.Greatest(r.Hi) >= x.Greatest(ranges[at].Hi) {
			at = i
		}
	}
	groups, known := slices.Delete(slices.Clone(ranges), at, at+1), len(x.tables)
	if !analysis.Storable(groups) || hasFault(e) {
		return nil
	}
	part := x.addSum(n, slices.Concat(groups, n.Axes), x.ReduceLike(e, e.Body(), e.Cond(), ranges[at]))
	if len(x.tables) == known {
		return nil
	}
	return x.ReduceOver(e, part, x.Bool(true), groups)
}

// mix returns a sum as one of a weight, with its tables written out, times a value. It returns nil if that is not worth it, or is left to attend.
func (x *mixer) mix(n *flow.Node, e *ir.Expr) *ir.Expr {
	m := &namer{Spec: x.Spec, block: x.block, reader: n, keys: x.keys}
	e = m.keyed(e)
	pair := findWeight(e.Body(), x.weights).Free
	cols := slices.DeleteFunc(ir.Indexes(n.Axes), func(v *ir.Var) bool { return slices.Contains(pair, v) })
	values, weights := m.TermOf(m.WithoutChecks(e.Body()), asItIs).Split(cols...)
	weight, value := m.expandPairs(m.Joined(weights), pair), m.Joined(values)
	// A rescue evaluates its term either way, and would hide that term's checks in a condition.
	checked := []*ir.Expr{e.Body(), m.Rewriter(func(e *ir.Expr) bool { return !hasFault(e) }, m.WithoutRescue).Rewrite(weight)}
	weight, value = m.withNarrowOperands(m.WithoutChecks(weight), value, cols)
	tables := slices.DeleteFunc(slices.Clone(m.scores), func(table *flow.Node) bool { return !isCostly(table) })
	if len(tables) == 0 || slices.ContainsFunc(tables, func(table *flow.Node) bool { return x.stored[table.Out] }) {
		return nil
	}
	rules, products := m.rules(), len(analysis.Reductions(weight))
	if w, ok := m.WeightedOf(e, m.definitions()); ok && w.Value != nil && !slices.ContainsFunc(analysis.Loads(w.Value), usesAll(pair)) {
		x.tables = append(x.tables, tables...)
		return nil
	}
	sum := m.ReduceLike(e, m.Mul(weight, value), e.Cond(), e.Ranges()...)
	att, ok := m.AttentionOf(n.Axes, sum)
	// Each tile of columns computes the weights again.
	if columns, _ := m.Fixed(att.Cols); !ok && products > 0 || columns > 2*tileCols {
		return nil
	}
	if sum = withFaults(m.Analyzer, sum, e, checked); sum == nil {
		return nil
	}
	x.tables, x.backward = append(x.tables, tables...), x.backward || products > 1 || shiftsByKey(weight, e.Bound[0])
	n.Inlined = append(slices.Clip(n.Inlined), slices.DeleteFunc(rules, func(rule string) bool { return slices.Contains(n.Inlined, rule) })...)
	return sum
}

func usesAll(vars []*ir.Var) func(*ir.Expr) bool {
	return func(e *ir.Expr) bool { return !slices.ContainsFunc(vars, func(v *ir.Var) bool { return !e.Uses(v) }) }
}

// shiftsByKey reports whether a weight is an exp(s - m) in which m moves with the key: its sum then runs down a column of the scores.
func shiftsByKey(weight *ir.Expr, key *ir.Var) (shifts bool) {
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpExp && e.Args[0].Op == ir.OpSub {
			score, shift := e.Args[0].Args[0], e.Args[0].Args[1]
			shifts = shifts || shift.Op == ir.OpLoad && shift.Uses(key) && len(shift.Free) < len(score.Free)
		}
		return len(e.Bound) == 0
	}, weight)
	return shifts
}

// throughValues exchanges a weighted sum along a row with the product in it, or returns nil. The inner sum is then often that of the forward pass.
//
//	sum(p[i, j] * sum(dy[i, e] * v[j, e] for e) for j)    becomes    sum(dy[i, e] * sum(p[i, j] * v[j, e] for j) for e)
func (x *mixer) throughValues(n *flow.Node, e *ir.Expr) *ir.Expr {
	if len(e.Bound) != 1 || hasFault(e) {
		return nil
	}
	m := &namer{Spec: x.Spec, block: x.block, reader: n, keys: x.keys}
	e = m.keyed(e)
	key, isPair := e.Bound[0], usesAll(findWeight(e.Body(), x.weights).Free)
	rescued := false
	term, outside := m.TermOf(e.Body(), func(factor *ir.Expr) *ir.Expr {
		if bare := m.WithoutRescue(factor); bare != factor {
			rescued = true
			return bare
		}
		if factor.Op != ir.OpLoad || !isPair(factor) || x.stored[factor.Buffer] {
			return factor
		}
		value := m.expand(factor)
		if value == factor || hasFault(value) || value.Op == ir.OpExp {
			return factor
		}
		m.scores = append(m.scores, x.block.Def(factor.Buffer))
		return value
	}).Split(key)
	at := slices.IndexFunc(term.Factors, func(factor *ir.Expr) bool { return factor.Op == ir.OpReduce })
	if at < 0 {
		return nil
	}
	product := term.Factors[at]
	if product.Reduction != ir.Sum || !product.Cond().IsBool(true) || !analysis.Storable(product.Ranges()) || analysis.HasLoops(product.Body()) {
		return nil
	}
	// The columns get indexes of their own, since the key's reduction may bind the shared ones.
	product = x.Rebound(product, product.Ranges())
	value, seed := m.TermOf(product.Body(), asItIs).Split(key)
	term.Factors = slices.Delete(term.Factors, at, at+1)
	known := len(x.tables)
	sums := x.addSum(n, slices.Concat(n.Axes, product.Ranges()), m.ReduceLike(e, m.Mul(m.Joined(term), m.Joined(value)), e.Cond(), e.Ranges()...))
	if len(x.tables) == known {
		return nil
	}
	x.tables = append(x.tables, slices.DeleteFunc(m.scores, func(table *flow.Node) bool { return !isCostly(table) })...)
	body, zero := m.Mul(m.Joined(seed), m.Joined(analysis.Term{Factors: []*ir.Expr{sums}}.Times(outside))), m.Zero(e.Type)
	if rescued {
		body = m.Select(m.And(m.Eq(m.Joined(seed), zero), m.Apply(ir.OpIsNaN, body)), zero, body)
	}
	return m.When(m.Somewhere(e.Cond(), e.Ranges()), x.ReduceOver(product, body, product.Cond(), product.Ranges()))
}

func asItIs(factor *ir.Expr) *ir.Expr { return factor }
