package analysis

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An Attention is an online reduction over keys whose scores are made from rows and keys, and serve several columns of values.
type Attention struct {
	Reduction *ir.Expr
	// Mix says that it is a plain sum instead. Its scores are then the weights themselves.
	Mix bool
	// Rounded says that the weights may be rounded to the storage type of the values.
	Rounded bool
	// Keys and values are alike for all Rows, and scores for all Cols.
	Batch, Rows, Cols []ir.Range
	Key               ir.Range
	Score, Value      *ir.Expr
	// Products has the reductions in Score that are contractions of the rows with the keys.
	Products []Contraction
	// A row gives no weight to the keys outside its Limits, nor to those at which Unmasked fails.
	Limits
	Unmasked *ir.Expr
	// Taken is the score of the other keys.
	Taken *ir.Expr
}

// Limits is the points from the greatest of Lows up to the least of Highs.
type Limits struct{ Lows, Highs []*ir.Expr }

// AttentionOf recognises an attention at the points of axes.
func (a Analyzer) AttentionOf(axes []ir.Range, e *ir.Expr) (att Attention, ok bool) {
	if e.Reduction == ir.Sum {
		return a.mixOf(axes, e)
	}
	terms := e.Body().Components()
	if !e.Reduction.IsOnline() || len(terms) != 3 {
		return att, false
	}
	if att, ok = a.divide(axes, Attention{Reduction: a.Project(e, 0), Rounded: e.Reduction == ir.OnlineNarrow, Score: terms[0], Value: terms[2]}); !ok {
		return att, false
	}
	tests := Conjuncts(e.Cond())
	if att.Taken = att.Score; e.Cond().IsBool(true) {
		tests, att.Taken = a.masks(att.Score)
	}
	att.Limits, tests = a.LimitsOf(att.Key, tests)
	att.Unmasked = a.And(tests...)
	if !HasLoops(att.Score) {
		// Such scores are cheap, and only tiles of many rows and columns gain by sharing them.
		return att, a.HasTiles(att) && !a.HasAtMost(att.Cols, leastTile/2-1)
	}
	return att, len(att.Cols) > 0
}

// divide gives an attention its key, its groups of axes and its products, and reports whether tiles could take it.
func (a Analyzer) divide(axes []ir.Range, att Attention) (Attention, bool) {
	e := att.Reduction
	if len(e.Bound) != 1 || !Regular(axes) || e.Has&(ir.HasFault|ir.HasLoop) != 0 {
		return att, false
	}
	att.Key = e.Ranges()[0]
	keys := KeyLoads(att.Score, att.Key.Index)
	if len(keys) == 0 || !a.Speculatable(att.Score) || !a.NotNegative(att.Key.Lo) || HasLoops(append([]*ir.Expr{att.Value, e.Cond()}, e.Bounds()...)...) {
		return att, false
	}
	shared := append(keys, att.Value)
	for _, axis := range axes {
		uses := func(e *ir.Expr) bool { return e.Uses(axis.Index) }
		switch {
		case !uses(att.Score) && !slices.ContainsFunc(e.Args[1:], uses):
			att.Cols = append(att.Cols, axis)
		case uses(att.Score) && !slices.ContainsFunc(shared, uses):
			att.Rows = append(att.Rows, axis)
		default:
			att.Batch = append(att.Batch, axis)
		}
	}
	for _, r := range Reductions(att.Score) {
		if c, ok := a.scoreProduct(att, r); ok {
			att.Products = append(att.Products, c)
		}
	}
	return att, true
}

// KeyLoads returns the loads in the reductions of a score that move with the key.
// If a short one has been written out, they are those that several scores share.
func KeyLoads(score *ir.Expr, key *ir.Var) []*ir.Expr {
	if inner := Reductions(score); len(inner) > 0 {
		return slices.DeleteFunc(Loads(inner...), func(load *ir.Expr) bool { return !load.Uses(key) })
	}
	loads := slices.DeleteFunc(Loads(score), func(load *ir.Expr) bool { return !load.Uses(key) })
	for _, load := range loads {
		// A bias has one element for each score, and a key several.
		if shared := slices.DeleteFunc(slices.Clone(loads), func(other *ir.Expr) bool { return other.Buffer != load.Buffer }); len(shared) > 1 && len(load.Free) < len(score.Free) {
			return shared
		}
	}
	return nil
}

// scoreProduct returns a reduction in the score as a sum of products of a row's factor with a key's.
func (a Analyzer) scoreProduct(att Attention, e *ir.Expr) (Contraction, bool) {
	body, rows, k := e.Body(), ir.Indexes(att.Rows), att.Key.Index
	if e.Reduction != ir.Sum || e.Type != plan.F32 || body.Op != ir.OpMul || HasLoops(body) || !e.Cond().IsBool(true) || !Storable(e.Ranges()) {
		return Contraction{}, false
	}
	left, right := body.Args[0], body.Args[1]
	if left.Uses(k) {
		left, right = right, left
	}
	c := Contraction{
		Reduction: e, Batch: att.Batch, Rows: att.Rows, Cols: []ir.Range{att.Key},
		Left: []*ir.Expr{left}, Right: []*ir.Expr{right}, Body: body, Bilinear: true,
	}
	return c, left.UsesAny(rows) && !left.Uses(k) && right.Uses(k) && !right.UsesAny(rows)
}

// masks returns conditions without which a score is -inf, and the score where they hold. A term that is added counts as a mask where it is -inf itself.
func (a Analyzer) masks(score *ir.Expr) (tests []*ir.Expr, taken *ir.Expr) {
	never := a.Float(score.Type, math.Inf(-1))
	switch x := score.Args; {
	case score.Op == ir.OpSelect && x[2] == never && !HasLoops(x[0]):
		tests, taken = a.masks(x[1])
		return append(Conjuncts(x[0]), tests...), taken
	case score.Op == ir.OpSelect && x[1] == never && !HasLoops(x[0]):
		tests, taken = a.masks(x[2])
		return append(a.negated(x[0]), tests...), taken
	case score.Op == ir.OpAdd:
		tests, taken = a.masks(x[0])
		others, term := a.masks(x[1])
		return append(tests, others...), a.Add(taken, term)
	case score.Op == ir.OpConvert && x[0].Type == score.Type, (score.Op == ir.OpMul || score.Op == ir.OpDiv) && isScale(x[1]):
		tests, taken = a.masks(x[0])
		return tests, a.WithArgs(score, append([]*ir.Expr{taken}, x[1:]...))
	case score.Op == ir.OpLoad && len(score.Free) > 0:
		return []*ir.Expr{a.Apply(ir.OpNe, score, never)}, score
	}
	return nil, score
}

// negated returns the clauses of the opposite of cond.
func (a Analyzer) negated(cond *ir.Expr) []*ir.Expr {
	switch x := cond.Args; {
	case cond.Op == ir.OpLogicalOr:
		return append(a.negated(x[0]), a.negated(x[1])...)
	case cond.Op == ir.OpLt && x[0].Type.IsInteger():
		return []*ir.Expr{a.Apply(ir.OpLe, x[1], x[0])}
	case cond.Op == ir.OpLe && x[0].Type.IsInteger():
		return []*ir.Expr{a.Apply(ir.OpLt, x[1], x[0])}
	}
	return Conjuncts(a.Not(cond))
}

// LimitsOf narrows a range by the tests that only bound its index, and returns the others.
func (a Analyzer) LimitsOf(r ir.Range, tests []*ir.Expr) (l Limits, others []*ir.Expr) {
	l = Limits{[]*ir.Expr{r.Lo}, []*ir.Expr{r.Hi}}
	k := a.Var(r.Index)
	// No index reaches the greatest i32, so one past that need not be told from it.
	past := func(e *ir.Expr) *ir.Expr { return a.Plus(a.Min(e, a.Int(math.MaxInt32-1)), 1) }
	for _, test := range a.withoutAbs(tests) {
		if test.Op == ir.OpNot && (test.Args[0].Op == ir.OpLt || test.Args[0].Op == ir.OpLe) {
			test = a.negated(test.Args[0])[0]
		}
		low, high := a.Isolate(test, k)
		switch x, compares := test.Args, test.Op == ir.OpLt || test.Op == ir.OpLe; {
		case len(low)+len(high) > 0 || !compares || x[0].Uses(r.Index) == x[1].Uses(r.Index):
		case x[0] == k && test.Op == ir.OpLt:
			high = x[1:]
		case x[0] == k:
			high = []*ir.Expr{past(x[1])}
		case x[1] == k && test.Op == ir.OpLt:
			low = []*ir.Expr{past(x[0])}
		case x[1] == k:
			low = x[:1]
		}
		if l.Lows, l.Highs = append(l.Lows, low...), append(l.Highs, high...); len(low)+len(high) == 0 {
			others = append(others, test)
		}
	}
	return l, others
}

// withoutAbs has two tests in place of each that bounds a distance.
func (a Analyzer) withoutAbs(tests []*ir.Expr) (all []*ir.Expr) {
	for _, test := range tests {
		if test.Op != ir.OpLt && test.Op != ir.OpLe || test.Args[0].Op != ir.OpAbs || test.Args[0].Type != plan.I32 {
			all = append(all, test)
			continue
		}
		// The least i32 is its own negation and its own magnitude, so it passes both forms alike.
		x := test.Args[0].Args[0]
		all = append(all, a.Apply(test.Op, x, test.Args[1]), a.Apply(test.Op, a.Sub(a.Int(0), x), test.Args[1]))
	}
	return all
}

// Ends returns the first point of some limits, and the one after their last.
func (a Analyzer) Ends(l Limits) (lo, hi *ir.Expr) {
	lo, hi = l.Lows[0], l.Highs[0]
	for _, low := range l.Lows[1:] {
		lo = a.Max(lo, low)
	}
	for _, high := range l.Highs[1:] {
		hi = a.Min(hi, high)
	}
	return lo, hi
}

// Attentions returns those in exprs, each once.
func (a Analyzer) Attentions(axes []ir.Range, exprs []*ir.Expr) (found []Attention) {
	for _, e := range Reductions(exprs...) {
		att, ok := a.AttentionOf(axes, e)
		if ok && !slices.ContainsFunc(found, func(other Attention) bool { return other.Reduction == att.Reduction }) {
			found = append(found, att)
		}
	}
	return found
}

// HasTiles reports whether the rows may be enough to share tiles of scores.
func (a Analyzer) HasTiles(att Attention) bool {
	return len(att.Products) == len(Reductions(att.Score)) && len(att.Products) <= maxScoreProducts && att.Value.Type == plan.F32 && !a.HasAtMost(att.Rows, leastTile-1)
}

// maxScoreProducts bounds the products whose tiles an invocation holds at once.
const maxScoreProducts = 2
