package work

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/layout"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// wideCost is for f64, which most GPUs have few units for.
	wideCost = 8
	// A func's loop runs in one lane, so a few points take as long as a workgroup of them.
	leastLoopPoints = 256
)

// Estimate returns the plan's Operations for a dispatch: a formula in the dims for about the time that it takes, in additions.
// Each expression counts once for each value of the indexes that it uses.
func Estimate(s *flow.Spec, d *layout.Dispatch) plan.Expr {
	var sum []plan.Expr
	for _, nest := range d.Nests {
		sum = append(sum, estimateNest(s, d, nest))
	}
	return layout.Chain(plan.OpAdd, sum...)
}

// PerItem returns the share of a nest's estimate that falls to each of a number of items.
func PerItem(s *flow.Spec, d *layout.Dispatch, nest *fuse.Nest, items plan.Expr) plan.Expr {
	if items.Op == plan.OpConst && items.Value == 1 {
		return estimateNest(s, d, nest)
	}
	return layout.Fold(plan.Apply(plan.OpDiv, estimateNest(s, d, nest), layout.Fold(plan.Apply(plan.OpMax, items, plan.Const(1)))))
}

func estimateNest(s *flow.Spec, d *layout.Dispatch, nest *fuse.Nest) plan.Expr {
	c := &estimator{Spec: s, around: d.Around, ranges: map[*ir.Var]span{}, carriers: map[*ir.Var]*ir.Var{}}
	for _, m := range nest.Members {
		c.enter(m.Axes, unknownTerms)
		c.count(ir.Indexes(m.Axes), 1)
		if m.Kind == flow.Along {
			c.enterAlong(m.Row)
		}
	}
	ir.Walk(c.visit, nest.Exprs()...)

	var sum []plan.Expr
	for _, t := range c.terms {
		sum = append(sum, layout.Chain(plan.OpMul, c.points(t.extents), plan.Const(t.weight)))
	}
	factors := []plan.Expr{layout.Chain(plan.OpAdd, sum...)}
	if nest.TimeTile != nil {
		factors = append(factors, plan.Const(int64(nest.TimeTile.Depths[0].Passes)))
	}
	if len(c.carriers) > 0 {
		parallel := nest.Axes
		if n := nest.Along(); n != nil && n.Row.Taps != nil && s.Affine(n) == nil {
			parallel = n.Row.Batch()
		}
		points := plan.Apply(plan.OpMax, c.points(c.extents(ir.Indexes(parallel))), plan.Const(1))
		factors = append(factors, layout.Fold(plan.Apply(plan.OpMax, plan.Apply(plan.OpDiv, plan.Const(leastLoopPoints), points), plan.Const(1))))
	}
	return layout.Chain(plan.OpMul, factors...)
}

// A span bounds an index by host expressions.
type span struct{ lo, hi *ir.Expr }

// points multiplies the lengths of spans, on the host, where nothing wraps.
func (c *estimator) points(spans []span) plan.Expr {
	var lengths []plan.Expr
	for _, s := range spans {
		length := c.host(s.hi)
		if !s.lo.IsInt(0) {
			length = plan.Apply(plan.OpSub, length, c.host(s.lo))
		}
		if !s.lo.IsInt(0) || !c.NotNegative(s.hi) {
			length = plan.Apply(plan.OpMax, length, plan.Const(0))
		}
		lengths = append(lengths, layout.Fold(length))
	}
	return layout.Chain(plan.OpMul, lengths...)
}

// An estimator sums the operations of a nest as a polynomial in the lengths of its ranges.
type estimator struct {
	*flow.Spec
	around []*layout.Loop
	ranges map[*ir.Var]span
	// carriers has, for each variable of a func's loop, the index of that loop.
	carriers map[*ir.Var]*ir.Var
	terms    []term
}

type term struct {
	weight  int64
	extents []span
}

func (c *estimator) host(e *ir.Expr) plan.Expr { return layout.HostExpr(c.Spec, c.around, e) }

// enterAlong counts what a node along rows does besides computing its operand. A row's steps run in one lane, as a func's loop does.
func (c *estimator) enterAlong(row flow.Row) {
	// A sort in one piece has at most some thousands of keys, and a comparison moves two words.
	const keys, comparison = 1024, 8
	c.enter(row.Domain, unknownTerms)
	weight := perElement(row, 0)
	if row.Op == flow.Sort || row.Op == flow.Deal {
		weight = comparison * perElement(row, keys)
	}
	c.count(ir.Indexes(row.Domain), 1+int64(weight))
	for _, tap := range row.Taps {
		c.carriers[tap.Var] = row.Along().Index
	}
}

func (c *estimator) visit(e *ir.Expr) bool {
	weight, vars := int64(1), e.Free
	switch {
	case e.Op == ir.OpVar || e.OnHost():
		return false
	case e.Op == ir.OpLoop:
		loop := e.FuncLoop()
		c.enter([]ir.Range{loop.Range}, unknownPasses)
		for _, v := range e.Bound {
			c.carriers[v] = loop.Range.Index
		}
		vars = slices.Concat(vars, e.Bound)
	case e.Op == ir.OpReduce:
		c.enter(e.Ranges(), unknownTerms)
		vars = slices.Concat(vars, e.Bound)
	case e.Op.IsScalar():
		weight = int64(e.Op.Cost())
	}
	if e.Type == plan.F64 && e.Op != ir.OpLoad {
		weight *= wideCost
	}
	c.count(vars, weight)
	return true
}

// enter notes the widest that each range can be, or guesses its length if that depends on data.
func (c *estimator) enter(ranges []ir.Range, guess int64) {
	for _, r := range ranges {
		s := span{c.bound(r.Lo, false, boundDepth), c.bound(r.Hi, true, boundDepth)}
		// A window, as from i-2 to i+3, is far shorter than its bounds.
		if length := c.Canonical(c.Sub(r.Hi, r.Lo)); !r.Lo.OnHost() && length.OnHost() {
			s = span{c.Int(0), length}
		} else if s.lo == nil || s.hi == nil {
			s = span{c.Int(0), c.Int(guess)}
		}
		c.ranges[r.Index] = s
	}
}

// boundDepth keeps bound from walking a shared operand exponentially often.
const boundDepth = 6

// bound returns a host expression for about the most that e can be, or the least, or nil if it depends on data.
func (c *estimator) bound(e *ir.Expr, most bool, depth int) *ir.Expr {
	switch {
	case e.OnHost():
		return e
	case e.Op == ir.OpVar && most:
		return c.ranges[e.Var].hi
	case e.Op == ir.OpVar:
		return c.ranges[e.Var].lo
	case depth == 0 || !slices.Contains([]ir.Op{ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv, ir.OpQuo, ir.OpMin, ir.OpMax}, e.Op):
		return nil
	}
	x, y := c.bound(e.Args[0], most, depth-1), c.bound(e.Args[1], most != (e.Op == ir.OpSub || e.Op == ir.OpDiv || e.Op == ir.OpQuo), depth-1)
	switch {
	case x != nil && y != nil:
		return c.Table.Apply(e.Op, x, y)
	case e.Op == ir.OpMin && most || e.Op == ir.OpMax && !most:
		return cmp.Or(x, y)
	}
	return nil
}

// extents returns the spans over which vars vary, in a fixed order.
func (c *estimator) extents(vars []*ir.Var) []span {
	indexes := map[*ir.Var]bool{}
	for _, v := range vars {
		indexes[cmp.Or(c.carriers[v], v)] = true
	}
	var extents []span
	for index := range indexes {
		if s, ok := c.ranges[index]; ok {
			extents = append(extents, s)
		}
	}
	slices.SortFunc(extents, func(a, b span) int { return cmp.Or(a.hi.ID-b.hi.ID, a.lo.ID-b.lo.ID) })
	return extents
}

// count adds operations that run for each value of vars.
func (c *estimator) count(vars []*ir.Var, weight int64) {
	extents := c.extents(vars)
	i := slices.IndexFunc(c.terms, func(t term) bool { return slices.Equal(t.extents, extents) })
	if i < 0 {
		i, c.terms = len(c.terms), append(c.terms, term{extents: extents})
	}
	c.terms[i].weight += weight
}
