package gpu

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// A softmax is a row's running maximum, which all lanes of its team have, and one lane's part of the total of its weights.
// The maximum may pass over a NaN, which is quicker. The total is NaN just if a score was, and finish puts that right.
type softmax struct {
	query
	// lost is what the total has rounded away.
	top, total, lost *lower.Cell
	// lift is the power of two by which the weights are scaled.
	lift int
}

func (a *attender) newSoftmax(row *ir.Expr) *softmax {
	zero := a.Zero(plan.F32)
	return &softmax{query: a.query(row), top: a.Cell("top", a.Float(plan.F32, math.Inf(-1))), total: a.Cell("total", zero), lost: a.Cell("lost", zero)}
}

// scores returns a row's scores at some positions in a tile, given the results of their products. They are -inf for the keys that it does not take, or in a mix 0.
// The results of some other parts may follow those of the products.
func (a *attender) scores(row query, tile keyTile, positions []*ir.Expr, products [][]*ir.Expr, parts ...*ir.Expr) []*ir.Expr {
	never := a.Float(plan.F32, math.Inf(-1))
	if a.Mix {
		never = a.Zero(plan.F32)
	}
	placeholders, images := make([]*ir.Var, len(products)), map[*ir.Expr]*ir.Expr{}
	for _, c := range slices.Backward(a.Products) {
		parts = slices.Insert(slices.Clip(parts), 0, c.Reduction)
	}
	for i, part := range parts {
		placeholders[i] = a.NewVar("product", plan.F32)
		images[part] = a.Var(placeholders[i])
	}
	score := a.Replacer(images).Rewrite(a.Select(a.Unmasked, a.Taken, never))
	scores := make(lower.Cells, len(positions))
	for n, position := range positions {
		key, _ := a.keyAt(tile, position)
		own := make([]*ir.Expr, len(products))
		for i := range own {
			own[i] = products[i][n]
		}
		scores[n] = a.Cell("score", a.Now("score", a.Eval(a.Subst(placeholders, own).Apply(a.withKey(row, score, key))).X))
	}
	// Most tiles lie inside the row's limits.
	lo, hi := a.Sub(row.keys.lo, tile.first), a.Sub(a.Min(row.keys.hi, tile.extent.Hi), tile.first)
	a.If(a.Or(a.Less(a.Int(0), lo), a.Less(hi, a.Int(int64(tile.size)))), func() {
		for n, position := range positions {
			scores[n].Value = a.Select(a.And(a.Not(a.Less(position, lo)), a.Less(position, hi)), scores[n].Value, never)
		}
	})
	a.Drop(scores...)
	return a.Contents(scores).Components()
}

// weigh takes a lane's share of a row's scores in a tile, given the results of their products. It returns their
// weights, which are 0 for the keys that it does not take, and the factor by which the row's sums shrink.
func (a *attender) weigh(row *softmax, tile keyTile, positions []*ir.Expr, products [][]*ir.Expr, team lower.Team) (weights []*ir.Expr, scale *ir.Expr) {
	zero, scores := a.Zero(plan.F32), a.scores(row.query, tile, positions, products)
	if a.Mix {
		return scores, a.Float(plan.F32, 1)
	}
	top := a.Local("peak", plan.F32)
	a.Emit(&kir.Greatest{Dst: top.Var, Values: append([]*ir.Expr{row.top.Value}, scores...)})
	top = a.Combine(team, ir.Max, top)
	// The sums of a row with an infinite maximum mean nothing.
	shift := a.Select(a.Apply(ir.OpIsInf, top), zero, top)
	for n, score := range scores {
		if a.Reduction.Cond().IsBool(true) {
			weights = append(weights, a.lifted(a.Sub(score, shift), row.lift))
			continue
		}
		// The total then tells a row without keys from one whose scores are all -inf.
		key, inside := a.keyAt(tile, positions[n])
		weights = append(weights, a.When(a.And(inside, a.takes(row.query, key)), a.lifted(a.Select(a.Eq(score, top), zero, a.Sub(score, top)), row.lift)))
	}
	scale = a.Weight(row.top.Value, top)
	block := a.Add(a.Mul(row.lost.Value, scale), a.Now("weight", a.JoinAll(a.Combiner(ir.Sum, zero), weights)))
	row.total.Value, row.lost.Value = a.AddBlock(a.Mul(row.total.Value, scale), block)
	row.top.Value = top
	return weights, scale
}

// lifted returns exp(x) times 2^lift.
func (a *attender) lifted(x *ir.Expr, lift int) *ir.Expr {
	if lift == 0 {
		return a.Apply(ir.OpExp, x)
	}
	return a.Apply(ir.OpExp2, a.Add(a.Mul(x, a.Float(plan.F32, math.Log2E)), a.Float(plan.F32, float64(lift))))
}

// lowered takes the lift out of a sum of a row's weights.
func (a *attender) lowered(row *softmax, sum *ir.Expr) *ir.Expr {
	if row.lift == 0 {
		return sum
	}
	return a.Mul(sum, a.Float(plan.F32, math.Ldexp(1, -row.lift)))
}

// finish settles a row's maximum, and returns the total of its weights.
func (a *attender) finish(row *softmax, team lower.Team) *ir.Expr {
	a.Drop(row.top, row.total, row.lost)
	total := a.Combine(team, ir.Sum, a.Add(row.total.Value, row.lost.Value))
	row.top.Value = a.Select(a.Apply(ir.OpIsNaN, total), total, row.top.Value)
	return a.lowered(row, total)
}
