package analysis

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// WithoutRescue returns x for select(isnan(x) && ..., 0, x), by which a gradient drops what a seed of 0 makes of an infinity. It returns any other e.
func (a Analyzer) WithoutRescue(e *ir.Expr) *ir.Expr {
	if e.Op == ir.OpSelect && e.Args[1] == a.Zero(e.Type) && slices.ContainsFunc(Conjuncts(e.Args[0]), func(test *ir.Expr) bool {
		return test.Op == ir.OpIsNaN && test.Args[0] == e.Args[2]
	}) {
		return e.Args[2]
	}
	return e
}

// Lean returns a mix as matrix units take it. Its products and its value have lost the factors that are the same along
// their depth or columns, which leaves narrow operands narrow. It is the same sum as long as its weights and values are finite.
//
//	(sum(dy[i, e] / z[i] * v[j, e] for e) + c[i]) * p    has the weight    (sum(dy[i, e] * v[j, e] for e) * (1 / z[i]) + c[i]) * p
func (a Analyzer) Lean(att Attention) Attention {
	if !att.Mix {
		return att
	}
	values, scales := a.TermOf(att.Value, a.WithoutRescue).Split(ir.Indexes(att.Cols)...)
	weight := a.Joined(Term{Factors: []*ir.Expr{att.Taken}}.Times(scales))
	att.Value, att.Products = a.Joined(values), nil
	weight, att.Rounded = a.unrounded(weight, att.Value)
	att.Taken = a.leanWeight(weight, map[*ir.Expr]*ir.Expr{})
	for _, e := range Reductions(att.Taken, att.Unmasked) {
		c, ok := a.scoreProduct(att, e)
		if !ok {
			att.Products = nil
			break
		}
		att.Products = append(att.Products, c)
	}
	return att
}

// unrounded drops the rounding from a weight that is an exp(s - m) in the storage type of value, times some scales. It may be rounded after those instead.
func (a Analyzer) unrounded(weight, value *ir.Expr) (_ *ir.Expr, rounded bool) {
	term := a.TermOf(weight, a.WithoutRescue)
	at := slices.IndexFunc(term.Factors, func(e *ir.Expr) bool {
		return e.Op == ir.OpConvert && e.Stored.IsFloat() && a.IsNarrow(value, e.Stored) && e.Args[0].Op == ir.OpExp && e.Args[0].Args[0].Op == ir.OpSub
	})
	if at < 0 || HasLoops(slices.Concat(term.Factors[:at], term.Factors[at+1:], term.Divisors)...) {
		return weight, false
	}
	term.Factors[at] = term.Factors[at].Args[0]
	return a.Joined(term), true
}

// leanWeight rewrites only the parts of a weight from which a NaN would reach all of it.
func (a Analyzer) leanWeight(e *ir.Expr, done map[*ir.Expr]*ir.Expr) (lean *ir.Expr) {
	if done[e] != nil || !HasLoops(e) {
		return cmp.Or(done[e], e)
	}
	of := func(i int) *ir.Expr { return a.leanWeight(e.Args[i], done) }
	switch {
	case a.WithoutRescue(e) != e:
		lean = of(2)
	case e.Op == ir.OpSelect:
		lean = a.Select(e.Args[0], of(1), of(2))
	case e.Op == ir.OpAdd, e.Op == ir.OpSub, e.Op == ir.OpMul:
		lean = a.Apply(e.Op, of(0), of(1))
	case e.Op == ir.OpNeg:
		lean = a.Apply(e.Op, of(0))
	case e.Op == ir.OpDiv && !HasLoops(e.Args[1]):
		lean = a.scaled(of(0), Term{Divisors: e.Args[1:]})
	case e.Op == ir.OpReduce:
		inside, outside := a.TermOf(e.Body(), a.WithoutRescue).Split(e.Bound...)
		lean = a.scaled(a.ReduceLike(e, a.Joined(inside), e.Cond(), e.Ranges()...), outside)
	default:
		lean = e
	}
	done[e] = lean
	return lean
}

// scaled multiplies e by a term, which many weights can then share.
func (a Analyzer) scaled(e *ir.Expr, by Term) *ir.Expr {
	if len(by.Factors)+len(by.Divisors) == 0 {
		return e
	}
	return a.Mul(e, a.Joined(by))
}

// maxCommon bounds the registers and the shared memory for what PerKey and PerRow return.
const maxCommon = 6

// PerKey returns parts of an attention's scores that read memory, and are floats that all rows have in common at a key.
func PerKey(att Attention) []*ir.Expr {
	return commonParts(att, func(e *ir.Expr) bool { return e.Uses(att.Key.Index) && !e.UsesAny(ir.Indexes(att.Rows)) })
}

// PerRow returns those that all keys have in common in a row.
func PerRow(att Attention) []*ir.Expr {
	return commonParts(att, func(e *ir.Expr) bool { return !e.Uses(att.Key.Index) })
}

func commonParts(att Attention, isCommon func(*ir.Expr) bool) (parts []*ir.Expr) {
	ir.Walk(func(e *ir.Expr) bool {
		common := e.Type == att.Score.Type && e.Has&ir.HasLoad != 0 && !HasLoops(e) && isCommon(e)
		if common && len(parts) < maxCommon {
			parts = append(parts, e)
		}
		return !common && len(e.Bound) == 0
	}, att.Taken)
	return parts
}
