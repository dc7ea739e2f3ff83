package analysis

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A Weighted is a sum of terms weighted by exp(Score - max(Score)), which one pass with a running maximum can take.
//
//	sum(exp(s[k] - max(s[j] for j)) / z * v[k] for k)    has the Score s[k], the Value v[k] and the divisor z
type Weighted struct {
	// Sum gives the range and the condition, and Top is the maximum as the sum has it.
	Sum, Top *ir.Expr
	// Value is nil where the weights are all there is.
	Score, Value *ir.Expr
	// Rounded is the storage type to which the spec rounds the weights, or 0.
	Rounded ir.Type
	// Factors and Divisors are the same for all terms.
	Factors, Divisors []*ir.Expr
}

// A Definitions looks through the values that a program names. Each function may return its argument.
type Definitions struct {
	// Expand returns what a load stands for, and Scores does that for all the tables in a score along an index.
	Expand func(load *ir.Expr) *ir.Expr
	Scores func(score *ir.Expr, index *ir.Var) *ir.Expr
}

// NoDefinitions looks through nothing.
var NoDefinitions = Definitions{func(load *ir.Expr) *ir.Expr { return load }, func(score *ir.Expr, _ *ir.Var) *ir.Expr { return score }}

// maxExpansions bounds the names through which a weight is sought.
const maxExpansions = 6

// WeightedOf recognises such a sum.
func (a Analyzer) WeightedOf(e *ir.Expr, defs Definitions) (w Weighted, ok bool) {
	if e.Op != ir.OpReduce || e.Reduction != ir.Sum || !e.Type.IsFloat() || len(e.Bound) != 1 {
		return w, false
	}
	return a.weigh(Weighted{Sum: e}, e.Body(), defs, maxExpansions)
}

// weigh finds the weight among the factors of a term, and adds the others to w.
func (a Analyzer) weigh(w Weighted, term *ir.Expr, defs Definitions, expansions int) (Weighted, bool) {
	k := w.Sum.Bound[0]
	switch {
	case !term.Uses(k) || term.Type != w.Sum.Type:
	case term.Op == ir.OpExp && term.Args[0].Op == ir.OpSub:
		w.Score, w.Top = defs.Scores(term.Args[0].Args[0], k), term.Args[0].Args[1]
		return w, !w.Top.Uses(k) && a.IsTopOf(w, w.Top, defs)
	case term.Op == ir.OpExp && term.Args[0].Op == ir.OpLoad && expansions > 0:
		return a.weigh(w, a.Apply(ir.OpExp, defs.Expand(term.Args[0])), defs, expansions-1)
	case term.Op == ir.OpLoad && expansions > 0:
		return a.weigh(w, defs.Expand(term), defs, expansions-1)
	case term.Op == ir.OpConvert && term.Stored.IsFloat() && w.Rounded == 0:
		// Only a weight may be rounded at another scale, and not its product with a value.
		value := w.Value
		w.Rounded = term.Stored
		found, ok := a.weigh(w, term.Args[0], defs, expansions)
		return found, ok && found.Value == value
	case term.Op == ir.OpDiv && !term.Args[1].Uses(k):
		w.Divisors = append(slices.Clip(w.Divisors), term.Args[1])
		return a.weigh(w, term.Args[0], defs, expansions)
	case term.Op == ir.OpMul:
		for side, other := range []*ir.Expr{term.Args[1], term.Args[0]} {
			if found, ok := a.weigh(a.times(w, other), term.Args[side], defs, expansions); ok {
				return found, true
			}
		}
	}
	return w, false
}

func (a Analyzer) times(w Weighted, factor *ir.Expr) Weighted {
	switch {
	case !factor.Uses(w.Sum.Bound[0]):
		w.Factors = append(slices.Clip(w.Factors), factor)
	case w.Value == nil:
		w.Value = factor
	default:
		w.Value = a.Mul(factor, w.Value)
	}
	return w
}

// IsTopOf reports whether e is the maximum of w's scores.
func (a Analyzer) IsTopOf(w Weighted, e *ir.Expr, defs Definitions) bool {
	for i := 0; i < maxExpansions && e.Op == ir.OpLoad; i++ {
		e = defs.Expand(e)
	}
	return e.Op == ir.OpReduce && e.Reduction == ir.Max && a.hasScores(w, e, defs.Scores(e.Body(), e.Bound[0]))
}

// IsTotalOf reports whether other only adds up the weights of w.
func (a Analyzer) IsTotalOf(w, other Weighted) bool {
	return other.Value == nil && a.hasScores(w, other.Sum, other.Score)
}

// hasScores reports whether the reduction e takes the points of w, and has the same scores at them.
func (a Analyzer) hasScores(w Weighted, e, score *ir.Expr) bool {
	if !slices.Equal(e.Bounds(), w.Sum.Bounds()) {
		return false
	}
	same := a.Subst(e.Bound, []*ir.Expr{a.Var(w.Sum.Bound[0])})
	return same.Apply(e.Cond()) == w.Sum.Cond() && same.Apply(score) == w.Score
}

// Online returns the first component of the reduction that takes w in one pass.
func (a Analyzer) Online(w Weighted) *ir.Expr {
	terms, kind := []*ir.Expr{w.Score, a.Float(w.Sum.Type, 1)}, ir.Online
	if w.Value != nil {
		if terms = append(terms, w.Value); w.Rounded != 0 && a.IsNarrow(w.Value, w.Rounded) {
			kind = ir.OnlineNarrow
		}
	}
	return a.Reduce(kind, a.Tuple(terms...), w.Sum.Cond(), w.Sum.Ranges()...)
}

// FromOnline returns the sum w, given a reduction that has its scores, and its value if it has one.
func (a Analyzer) FromOnline(w Weighted, online *ir.Expr) *ir.Expr {
	top, total, zero := a.Project(online, 0), a.Project(online, 1), a.Zero(w.Sum.Type)
	sum, some := total, a.Apply(ir.OpNe, total, zero)
	if w.Value != nil {
		sum = a.Project(online, 2)
	}
	if r := w.Sum.Ranges()[0]; w.Sum.Cond().IsBool(true) {
		// A schedule may then skip the scores that are -inf, and leave the total 0.
		some = a.Apply(ir.OpLt, r.Lo, r.Hi)
	}
	sum = a.Select(a.Apply(ir.OpIsInf, top), a.Float(sum.Type, math.NaN()), sum)
	for _, factor := range w.Factors {
		sum = a.Mul(sum, factor)
	}
	for _, divisor := range w.Divisors {
		sum = a.Apply(ir.OpDiv, sum, divisor)
	}
	return a.Select(some, sum, zero)
}

// OnePass returns the images under which exprs take each maximum together with a sum that it weighs.
func (a Analyzer) OnePass(exprs ...*ir.Expr) map[*ir.Expr]*ir.Expr {
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if w, ok := a.WeightedOf(e, NoDefinitions); ok && w.Value == nil && len(w.Factors)+len(w.Divisors) == 0 && images[w.Top] == nil && !HasLoops(w.Score) {
			images[w.Top] = a.Online(w)
			images[e] = a.FromOnline(w, images[w.Top])
		}
		return e.Has&ir.HasReduce != 0
	}, exprs...)
	return images
}
