package analysis

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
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
	// Scale, if set, is positive and at most 1, and multiplies the score once its maximum has been subtracted.
	Scale *ir.Expr
	// Checked has the parts with bounds checks that Score stands for. It has none itself.
	Checked []*ir.Expr
	// Factors and Divisors are the same for all terms.
	Factors, Divisors []*ir.Expr
	// guards has the conditions without which the weight is 0. They must all be known to hold.
	guards []*ir.Expr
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
	case term.Op == ir.OpExp:
		return a.exponent(w, term.Args[0], defs, expansions)
	case term.Op == ir.OpSelect && term.Args[2] == a.Zero(term.Type):
		w.guards = append(slices.Clip(w.guards), term.Args[0])
		return a.weigh(w, term.Args[1], defs, expansions)
	case IsCheck(term):
		return a.weigh(a.checking(w, term), term.Args[1], defs, expansions)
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

// exponent finds the score and its maximum in the exponent of a weight.
func (a Analyzer) exponent(w Weighted, e *ir.Expr, defs Definitions, expansions int) (Weighted, bool) {
	switch x := e.Args; {
	case e.Op == ir.OpLoad && expansions > 0:
		return a.exponent(w, defs.Expand(e), defs, expansions-1)
	case IsCheck(e):
		return a.exponent(a.checking(w, e), x[1], defs, expansions)
	case e.Op == ir.OpMul && w.Scale == nil && slices.ContainsFunc(x, shrinks):
		side := slices.IndexFunc(x, shrinks)
		w.Scale = x[side]
		return a.exponent(w, x[1-side], defs, expansions)
	case e.Op == ir.OpDiv && w.Scale == nil && shrinks(a.Apply(ir.OpDiv, a.Float(e.Type, 1), x[1])):
		w.Scale = a.Apply(ir.OpDiv, a.Float(e.Type, 1), x[1])
		return a.exponent(w, x[0], defs, expansions)
	case e.Op != ir.OpSub || x[1].Uses(w.Sum.Bound[0]):
		return w, false
	}
	score := defs.Scores(e.Args[0], w.Sum.Bound[0])
	t, ok := a.topOver(w, e.Args[1], defs)
	if !ok {
		return w, false
	}
	w.Score, w.Top, w.Checked = a.WithoutChecks(t.score), e.Args[1], append(slices.Clip(w.Checked), score, a.When(t.reached, t.score))
	// The loads of a product are only guarded, since its checks have moved out. Those of the maximum still tell what holds.
	passed := map[*ir.Expr]*ir.Expr{}
	for _, cond := range t.passed {
		passed[cond] = a.Bool(true)
	}
	given := a.Replacer(passed).Rewrite
	return w, given(a.WithoutChecks(score)) == given(w.Score) && given(a.And(w.guards...)).IsBool(true)
}

// checking notes a check around a part of the weight.
func (a Analyzer) checking(w Weighted, check *ir.Expr) Weighted {
	w.Checked = append(slices.Clip(w.Checked), a.Select(check.Args[0], a.Zero(check.Type), check.Args[2]))
	return w
}

// scaleOf bounds a positive float that is made of constants and extents, which it takes not to be 0. It gives zeros for any other.
func scaleOf(e *ir.Expr) (lo, hi float64) {
	switch v, constant := e.Float(); {
	case constant && v > 0 && !math.IsInf(v, 0):
		return v, v
	case e.Op == ir.OpConvert && e.Args[0].Op == ir.OpDim:
		return 1, math.MaxInt32
	case e.Op == ir.OpSqrt:
		lo, hi = scaleOf(e.Args[0])
		return math.Sqrt(lo), math.Sqrt(hi)
	case e.Op == ir.OpRsqrt && isScale(e.Args[0]):
		lo, hi = scaleOf(e.Args[0])
		return 1 / math.Sqrt(hi), 1 / math.Sqrt(lo)
	case e.Op == ir.OpDiv && isScale(e.Args[1]):
		lo, hi = scaleOf(e.Args[0])
		least, most := scaleOf(e.Args[1])
		return lo / most, hi / least
	}
	return 0, 0
}

func isScale(e *ir.Expr) bool { lo, _ := scaleOf(e); return lo > 0 }

// shrinks reports whether e is a scale by which no score overflows.
func shrinks(e *ir.Expr) bool { lo, hi := scaleOf(e); return lo > 0 && hi <= 1 }

// WithoutChecks returns e as it is where none of its checks faults.
func (a Analyzer) WithoutChecks(e *ir.Expr) *ir.Expr {
	return a.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasFault == 0 }, func(e *ir.Expr) *ir.Expr {
		if IsCheck(e) {
			return e.Args[1]
		} else if e.Op == ir.OpSelect && e.Args[1].Op == ir.OpFault {
			return e.Args[2]
		}
		return e
	}).Rewrite(e)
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

// A top is the scores of a maximum with their checks, which it makes where reached holds. Those leave the conditions in passed true.
type top struct {
	score, reached *ir.Expr
	passed         []*ir.Expr
}

// topOver returns e at w's index, if it is a maximum over the same points.
func (a Analyzer) topOver(w Weighted, e *ir.Expr, defs Definitions) (t top, ok bool) {
	for i := 0; i < maxExpansions && e.Op == ir.OpLoad; i++ {
		e = defs.Expand(e)
	}
	if e.Op != ir.OpReduce || e.Reduction != ir.Max || !slices.Equal(e.Bounds(), w.Sum.Bounds()) {
		return t, false
	}
	k, same := w.Sum.Bound[0], a.atIndexOf(w, e)
	t = top{score: defs.Scores(same.Apply(e.Body()), k), reached: a.Bool(true)}
	for part := range Always(ir.HasFault, t.score) {
		if IsCheck(part) {
			t.passed = append(t.passed, part.Args[0])
		}
	}
	// A maximum that was lifted out of a statement for each key runs only if there are keys, as it must for its checks to pass.
	tests := slices.DeleteFunc(Conjuncts(same.Apply(e.Cond())), func(test *ir.Expr) bool {
		implied := test.Op == ir.OpLt && test.Args[0].IsInt(0) && a.NotNegative(a.Var(k)) && slices.Contains(t.passed, a.Less(a.Var(k), test.Args[1]))
		if implied = implied && !slices.Contains(Conjuncts(w.Sum.Cond()), test); implied {
			t.reached = a.And(t.reached, test)
		}
		return implied
	})
	return t, slices.Equal(Conjuncts(a.And(tests...)), Conjuncts(w.Sum.Cond()))
}

// TopOf reports whether e is the maximum of w's scores, and returns what has its checks.
func (a Analyzer) TopOf(w Weighted, e *ir.Expr, defs Definitions) (checked *ir.Expr, ok bool) {
	t, ok := a.topOver(w, e, defs)
	if !ok {
		return nil, false
	}
	return a.When(t.reached, t.score), a.WithoutChecks(t.score) == w.Score
}

// TotalOf reports whether other only adds up the weights of w, and returns its Checked at w's index.
func (a Analyzer) TotalOf(w, other Weighted) (checked []*ir.Expr, ok bool) {
	if other.Value != nil || other.Scale != w.Scale || !slices.Equal(other.Sum.Bounds(), w.Sum.Bounds()) {
		return nil, false
	}
	same := a.atIndexOf(w, other.Sum)
	return same.All(other.Checked), same.Apply(other.Sum.Cond()) == w.Sum.Cond() && same.Apply(other.Score) == w.Score
}

func (a Analyzer) atIndexOf(w Weighted, e *ir.Expr) *simplify.Subst {
	return a.Subst(e.Bound, []*ir.Expr{a.Var(w.Sum.Bound[0])})
}

// Online returns the first component of the reduction that takes w in one pass. That is w's maximum, unless it has a Scale.
func (a Analyzer) Online(w Weighted) *ir.Expr {
	terms, kind := []*ir.Expr{w.Score, a.Float(w.Sum.Type, 1)}, ir.Online
	if w.Scale != nil {
		terms[0] = a.Mul(w.Score, w.Scale)
	}
	if w.Value != nil {
		if terms = append(terms, a.WithoutChecks(w.Value)); w.Rounded != 0 && a.IsNarrow(terms[2], w.Rounded) {
			kind = ir.OnlineNarrow
		}
	}
	return a.Reduce(kind, a.Tuple(terms...), w.Sum.Cond(), w.Sum.Ranges()...)
}

// IsPlainTotal reports whether w only adds up its weights, which have no loop and no check.
func (w Weighted) IsPlainTotal() bool {
	faults := slices.ContainsFunc(w.Checked, func(e *ir.Expr) bool { return e.Has&ir.HasFault != 0 })
	return w.Value == nil && w.Scale == nil && w.Rounded == 0 && len(w.Factors)+len(w.Divisors) == 0 && !faults && !HasLoops(w.Score)
}

// FromOnline returns the sum w, given a reduction that has its scores, and its value if it has one.
func (a Analyzer) FromOnline(w Weighted, online *ir.Expr) *ir.Expr {
	zero := a.Zero(w.Sum.Type)
	sum, some := a.OnlineSum(online, 1), a.Apply(ir.OpNe, a.Project(online, 1), zero)
	if w.Value != nil {
		sum = a.OnlineSum(online, 2)
	}
	if r := w.Sum.Ranges()[0]; w.Sum.Cond().IsBool(true) {
		// A schedule may then skip the scores that are -inf, and leave the total 0. It judges that by this same condition.
		some = a.Apply(ir.OpLt, r.Lo, r.Hi)
	}
	for _, factor := range w.Factors {
		sum = a.Mul(sum, factor)
	}
	for _, divisor := range w.Divisors {
		sum = a.Apply(ir.OpDiv, sum, divisor)
	}
	return a.Select(some, sum, zero)
}

// OnlineSum returns the i'th component of an online reduction, or NaN if the maximum is infinite, as exp(score - maximum) then is.
func (a Analyzer) OnlineSum(online *ir.Expr, i int) *ir.Expr {
	sum := a.Project(online, i)
	return a.Select(a.Apply(ir.OpIsInf, a.Project(online, 0)), a.Float(sum.Type, math.NaN()), sum)
}

// OnePass returns the images under which exprs take each maximum together with a sum that it weighs.
func (a Analyzer) OnePass(exprs ...*ir.Expr) map[*ir.Expr]*ir.Expr {
	images := map[*ir.Expr]*ir.Expr{}
	ir.Walk(func(e *ir.Expr) bool {
		if w, ok := a.WeightedOf(e, NoDefinitions); ok && w.IsPlainTotal() && images[w.Top] == nil {
			images[w.Top] = a.Online(w)
			images[e] = a.FromOnline(w, images[w.Top])
		}
		return e.Has&ir.HasReduce != 0
	}, exprs...)
	return images
}
