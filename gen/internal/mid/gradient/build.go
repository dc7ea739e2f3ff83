package gradient

import (
	"cmp"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// index returns a new index over the values from 0 up to hi.
func (x *expander) index(name string, hi *ir.Expr) ir.Range {
	return ir.Range{Index: x.LoopIndex(name, x.Int(0), hi).Var, Lo: x.Int(0), Hi: hi}
}

// over returns new indexes for the axes of a shape.
func (x *expander) over(shape []*ir.Expr) []ir.Range {
	ranges := make([]ir.Range, len(shape))
	for axis, extent := range shape {
		ranges[axis] = x.index(ir.IndexName(false, axis), extent)
	}
	return ranges
}

// assign returns target[indexes of ranges] = value.
func (x *expander) assign(target *ir.Buffer, ranges []ir.Range, value *ir.Expr) *ir.Stmt {
	return &ir.Stmt{Pos: x.pos, Target: target, Subs: x.Vars(ranges), Value: value, Ranges: ranges, Cond: x.Bool(true)}
}

// fill returns the statement that gives each element of target its value.
func (x *expander) fill(target *ir.Buffer, value func(subs []*ir.Expr) *ir.Expr) *ir.Stmt {
	ranges := x.over(target.Shape)
	return x.assign(target, ranges, value(x.Vars(ranges)))
}

// fillWith returns the statement that gives all of target one value.
func (x *expander) fillWith(target *ir.Buffer, value *ir.Expr) *ir.Stmt {
	return x.assign(target, x.over(target.Shape), value)
}

// copyInto returns to = from.
func (x *expander) copyInto(to, from *ir.Buffer) *ir.Stmt {
	return x.fill(to, func(subs []*ir.Expr) *ir.Expr { return x.Load(from, subs...) })
}

func leaf(rule *ir.Rule, stmts ...*ir.Stmt) *node { return &node{rule: rule, stmts: stmts} }

// extent returns the number of points below hi.
func (x *expander) extent(hi *ir.Expr) *ir.Expr {
	if x.NotNegative(hi) {
		return hi
	}
	return x.Max(hi, x.Int(0))
}

// isStorable reports whether a temp can have an element for each point of ranges.
func isStorable(ranges []ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !r.Lo.IsInt(0) || !r.Hi.OfDims() })
}

// isBox reports whether the host knows the bounds of ranges.
func isBox(ranges ...ir.Range) bool {
	return !slices.ContainsFunc(ranges, func(r ir.Range) bool { return !r.Lo.OnHost() || !r.Hi.OnHost() })
}

// isSplit reports whether an extent is the dim that ranks share.
func (x *expander) isSplit(extent *ir.Expr) bool {
	return x.spec.Distribute != nil && extent.Dim == x.spec.Distribute
}

// followsRanks reports whether r is the dim that ranks share, and e reads a split buffer along it.
func (x *expander) followsRanks(e *ir.Expr, r ir.Range) bool {
	return x.isSplit(r.Hi) && slices.ContainsFunc(analysis.Loads(e), func(load *ir.Expr) bool {
		return len(load.Args) > 0 && x.isSplit(load.Buffer.Shape[0]) && load.Args[0].Uses(r.Index)
	})
}

// table returns the statement that stores value in a new temp, at each point of storable ranges.
func (x *expander) table(serves *ir.Buffer, word string, ranges []ir.Range, value *ir.Expr) *ir.Stmt {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i].Hi = x.extent(r.Hi)
	}
	// Only a buffer's first axis can be split.
	if at := slices.IndexFunc(ranges, func(r ir.Range) bool { return x.followsRanks(value, r) }); at > 0 {
		ranges = slices.Concat(ranges[at:at+1], ranges[:at], ranges[at+1:])
	}
	return x.assign(x.temp(serves, word, value.Type, ir.Extents(ranges)), ranges, value)
}

// element returns what a statement writes to.
func (x *expander) element(stmt *ir.Stmt) *ir.Expr { return x.Table.Load(stmt.Target, stmt.Subs...) }

// passCount returns the number of passes that a loop's count gives, as an i32.
func (x *expander) passCount(count *ir.Expr) *ir.Expr {
	if count.Type != plan.I32 {
		count = x.Convert(plan.I32, x.Min(x.Max(count, x.Zero(count.Type)), x.Const(count.Type, math.MaxInt32)))
	}
	return x.Max(count, x.Int(0))
}

func (x *expander) le(a, b *ir.Expr) *ir.Expr { return x.Apply(ir.OpLe, a, b) }
func (x *expander) lt(a, b *ir.Expr) *ir.Expr { return x.Apply(ir.OpLt, a, b) }

// within returns whether value lies in a range.
func (x *expander) within(value *ir.Expr, r ir.Range) *ir.Expr {
	return x.And(x.le(r.Lo, value), x.lt(value, r.Hi))
}

// inside returns whether a subscript of any integer type lies in an extent.
func (x *expander) inside(sub, extent *ir.Expr) *ir.Expr {
	return x.within(sub, ir.Range{Lo: x.Zero(sub.Type), Hi: x.Convert(sub.Type, extent)})
}

func (x *expander) div(a, b *ir.Expr) *ir.Expr { return x.Apply(ir.OpDiv, a, b) }
func (x *expander) isZero(a *ir.Expr) *ir.Expr { return x.Eq(a, x.Zero(a.Type)) }

// constant returns v in the type of like.
func (x *expander) constant(like *ir.Expr, v float64) *ir.Expr { return x.Float(like.Type, v) }

func (x *expander) neg(a *ir.Expr) *ir.Expr {
	if v, ok := a.Float(); ok {
		return x.constant(a, -v)
	}
	if a.Op == ir.OpNeg {
		return a.Args[0]
	}
	return x.Apply(ir.OpNeg, a)
}

// plus returns a + b, where nil is 0.
func (x *expander) plus(a, b *ir.Expr) *ir.Expr {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return x.Add(a, b)
}

// where returns value if all of conds hold, and else 0.
func (x *expander) where(conds []*ir.Expr, value *ir.Expr) *ir.Expr {
	return x.Select(x.And(conds...), value, x.Zero(value.Type))
}

// sum returns the total of term over the points of ranges at which all of conds hold.
func (x *expander) sum(term *ir.Expr, conds []*ir.Expr, ranges []ir.Range) *ir.Expr {
	if len(ranges) == 0 {
		return x.where(conds, term)
	}
	return x.Reduce(ir.Sum, term, x.And(conds...), ranges...)
}

// unlessSkipped returns a multiple of seed, with 0 where a seed of 0 has met an infinity or a NaN.
// A value that the loss never reads then contributes nothing. Testing the seed alone would lose second derivatives.
func (x *expander) unlessSkipped(seed, term *ir.Expr) *ir.Expr {
	if seed.Op == ir.OpConst || term == seed || analysis.Size(term) <= smallTerm && isScaled(term, seed) {
		return term
	}
	return x.withoutNaN(seed, term)
}

func (x *expander) withoutNaN(seed, term *ir.Expr) *ir.Expr {
	return x.Select(x.And(x.isZero(seed), x.Apply(ir.OpIsNaN, term)), x.Zero(term.Type), term)
}

// smallTerm bounds the expressions that are walked as trees.
const smallTerm = 24

// isScaled reports whether term is seed, or 0, times a number that does not depend on data.
func isScaled(term, seed *ir.Expr) bool {
	fixed := func(e *ir.Expr) bool { return len(e.Free) == 0 && e.Has&ir.HasLoad == 0 }
	switch args := term.Args; {
	case term == seed || term.Op == ir.OpConst:
		return true
	case term.Op == ir.OpNeg || term.Op == ir.OpConvert:
		return isScaled(args[0], seed)
	case term.Op == ir.OpMul || term.Op == ir.OpDiv:
		return fixed(args[1]) && isScaled(args[0], seed)
	case term.Op == ir.OpAdd || term.Op == ir.OpSelect:
		return isScaled(args[len(args)-2], seed) && isScaled(args[len(args)-1], seed)
	}
	return false
}

// divide returns those of list that match, and the others.
func divide[T any](list []T, match func(T) bool) (matching, others []T) {
	for _, item := range list {
		if match(item) {
			matching = append(matching, item)
		} else {
			others = append(others, item)
		}
	}
	return matching, others
}

// using returns a test for expressions that depend on an index of ranges.
func using(ranges []ir.Range) func(*ir.Expr) bool {
	indexes := ir.Indexes(ranges)
	return func(e *ir.Expr) bool { return e.UsesAny(indexes) }
}
