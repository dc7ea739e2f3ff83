package lower

import (
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/simplify"
)

// Append takes in one term with the fewest operations: a product contracts even under a
// condition, and if rising says that an index exceeds all before it, no tie is broken.
func (b *Builder) Append(a *Accumulator, term Term, rising bool) {
	c, sum := a.combiner, b.Contents(a.value)
	if !c.Reduction.IsArg() || !rising || !sum.Type.IsFloat() {
		a.value.Set(b.Select(term.Valid, b.Join(c, sum, term.Value), sum))
		return
	}
	best, value := sum.Args[0], term.Value.Args[0]
	holds := b.Apply(ir.OpLe, best, value)
	if c.Reduction == ir.ArgMax {
		holds = b.Apply(ir.OpLe, value, best)
	}
	// These evaluate both operands, which keeps drivers from branching.
	wins := b.Apply(ir.OpAnd, b.Not(holds), b.Not(b.Apply(ir.OpIsNaN, best)))
	wins = b.Apply(ir.OpOr, wins, b.Eq(sum.Args[1], b.Int(simplify.NoIndex)))
	a.value.Set(b.Select(b.Apply(ir.OpAnd, term.Valid, wins), term.Value, sum))
}

// ForSlabs emits a loop over the indexes below slabs, in each of which an invocation appends at most terms to accumulators.
func (b *Builder) ForSlabs(slabs *ir.Expr, terms int, accumulators []*Accumulator, body func(slab *ir.Expr)) {
	b.blocked(slabs, max(blockTerms/terms, 1), body, b.Flusher(accumulators))
}
