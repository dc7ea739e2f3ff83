package gradient

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// rows adds the backward pass of a sort, a topk or a Fourier transform.
func (t *step) rows(kind ir.AlongKind) {
	var seeds []*ir.Buffer
	switch first := t.stmts[0]; kind {
	case ir.Sort:
		order := t.temp(first.Target, "order", plan.I32, first.Target.Shape)
		t.alongRows(ir.ArgSort, []*ir.Buffer{order}, first.Value)
		seeds = append(seeds, t.unsort(order))
	case ir.TopK:
		seeds = append(seeds, t.unsort(t.valueAfter(t.entry.node, t.stmts[1].Target)))
	default:
		seeds = t.transformBack(kind)
	}
	for i, seed := range seeds {
		ranges, at := t.rebase(t.stmts[i].Ranges)
		t.newChain().from(at.Apply(t.stmts[i].Value), domain{ranges: ranges, points: ranges, serves: seed}, t.Load(seed, at.All(t.stmts[i].Subs)...))
	}
	for _, stmt := range t.stmts {
		delete(t.live, stmt.Target)
	}
	t.contribute(t.uses)
}

// alongRows adds a function of the same rows as the statements'.
func (t *step) alongRows(kind ir.AlongKind, results []*ir.Buffer, operands ...*ir.Expr) {
	first := t.stmts[0]
	along := &ir.Along{Kind: kind, Index: first.Along.Index}
	stmts := make([]*ir.Stmt, len(results))
	for i, result := range results {
		stmts[i] = t.assign(result, first.Ranges, operands[i])
		stmts[i].Along = along
	}
	t.emit(stmts...)
}

// unsort returns the adjoint of the operand, given the place in it of each result, or -1.
func (t *step) unsort(places *ir.Buffer) *ir.Buffer {
	first := t.stmts[0]
	seed, results := t.temp(first.Target, "seed", first.Value.Type, ir.Extents(first.Ranges)), t.over(places.Shape)
	t.emit(t.fillWith(seed, t.Zero(seed.Type)))
	scatter, last := t.assign(seed, results, t.Load(t.adjoint(first.Target), t.Vars(results)...)), len(results)-1
	place := t.Load(places, t.Vars(results)...)
	scatter.Subs, scatter.Cond = append(slices.Clip(scatter.Subs[:last]), place), t.inside(place, seed.Shape[last])
	t.emit(scatter)
	return seed
}

// transformBack returns the adjoints of a transform's operands. Its transpose is the other direction, scaled.
func (t *step) transformBack(kind ir.AlongKind) (seeds []*ir.Buffer) {
	first := t.stmts[0]
	length, _ := first.Target.Shape[len(first.Subs)-1].Int()
	back, scale := ir.InverseFFT, float64(length)
	if kind == ir.InverseFFT {
		back, scale = ir.FFT, 1/scale
	}
	var operands []*ir.Expr
	for _, stmt := range t.stmts {
		adjoint := t.Load(t.open(stmt.Target), stmt.Subs...)
		seeds, operands = append(seeds, t.twin(stmt.Target, "seed")), append(operands, t.Mul(adjoint, t.constant(adjoint, scale)))
	}
	t.alongRows(back, seeds, operands...)
	return seeds
}
