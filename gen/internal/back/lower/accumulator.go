package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An Accumulator is one invocation's part of a reduction.
type Accumulator struct {
	// combiner is for the terms as they are held.
	combiner *ir.Combiner
	// result is the type of a scalar as it comes and goes.
	result ir.Type
	value  Cells
	// blocks has the finished blocks of a float sum.
	blocks *Cell
	online *onlineBlocks
	// Sparse says that most terms do not count. Each then joins under its condition, in one predicated instruction.
	Sparse bool
}

// HeldAs returns the type in which a combiner's first value is kept.
func (b *Builder) HeldAs(c *ir.Combiner) ir.Type {
	if b.WideSums && c.IsFloatSum() {
		return plan.F64
	}
	return c.Identity.Type
}

// Accumulator returns an empty accumulator.
func (b *Builder) Accumulator(c *ir.Combiner) *Accumulator {
	a := &Accumulator{combiner: c, result: c.Identity.Type}
	if held := b.HeldAs(c); held != a.result {
		a.combiner = b.Combiner(c.Reduction, b.Zero(held))
	}
	a.value = b.Cells(c.Reduction.String(), a.combiner.Identity)
	if c.IsFloatSum() && a.combiner == c {
		a.blocks = b.Cell("blocks", c.Identity)
	} else if c.Reduction.IsOnline() {
		cells := b.Cells("blocks", c.Identity)
		a.online = &onlineBlocks{cells[0], cells[1:]}
	}
	return a
}

// NeedsFlush reports whether the accumulator's error grows unless Flush is called now and then.
func (a *Accumulator) NeedsFlush() bool { return a.blocks != nil || a.online != nil }

// A Term is a value, and whether it counts.
type Term struct{ Value, Valid *ir.Expr }

// Accumulate takes in terms.
func (b *Builder) Accumulate(a *Accumulator, terms ...Term) {
	if a.online != nil {
		b.accumulateOnline(a, terms)
		return
	}
	c, sum := a.combiner, b.Contents(a.value)
	// NVIDIA's driver 580 miscompiles min(min(a, -p), -p), which is why min and max go by a tree, as floats do.
	if byTree := c.Op() == ir.OpMin || c.Op() == ir.OpMax || c.Op() != ir.OpInvalid && sum.Type.IsFloat() && !a.Sparse; !byTree {
		for _, term := range terms {
			sum = b.Select(term.Valid, b.Join(c, sum, term.Value), sum)
		}
		a.value.Set(sum)
		return
	}
	values := make([]*ir.Expr, len(terms))
	for i, term := range terms {
		values[i] = b.Select(term.Valid, b.Convert(sum.Type, term.Value), c.Identity)
	}
	// Products join one by one, so that each contracts to an fma.
	if c.Op() != ir.OpAdd || !slices.ContainsFunc(values, func(e *ir.Expr) bool { return e.Op == ir.OpMul }) {
		values = []*ir.Expr{b.JoinAll(c, values)}
	}
	for _, value := range values {
		sum = b.Join(c, value, sum)
	}
	a.value.Set(sum)
}

// Take takes in one value.
func (b *Builder) Take(a *Accumulator, value *ir.Expr) { b.Accumulate(a, Term{value, b.Bool(true)}) }

// Flush ends a block of each float sum among accumulators.
func (b *Builder) Flush(accumulators ...*Accumulator) {
	for _, a := range accumulators {
		if a.blocks != nil {
			a.blocks.Value, a.value[0].Value = b.AddBlock(a.blocks.Value, a.value[0].Value)
		} else if a.online != nil {
			b.flushOnline(a)
		}
	}
}

// Flusher returns what calls Flush, or nil if none of accumulators needs that.
func (b *Builder) Flusher(accumulators []*Accumulator) func() {
	if !slices.ContainsFunc(accumulators, (*Accumulator).NeedsFlush) {
		return nil
	}
	return func() { b.Flush(accumulators...) }
}

// AddBlock adds a block to a float sum, and returns what that rounded away. With the next block
// starting from there, as in Kahan's method, the error does not grow with the number of blocks.
func (b *Builder) AddBlock(blocks, block *ir.Expr) (sum, lost *ir.Expr) {
	sum = b.Add(blocks, block)
	lost = b.Sub(block, b.Sub(sum, blocks))
	finite := b.Apply(ir.OpLt, b.Apply(ir.OpAbs, lost), b.Float(lost.Type, math.Inf(1)))
	return sum, b.Select(finite, lost, b.Zero(lost.Type))
}

// Partial returns all that the invocation has taken in.
func (b *Builder) Partial(a *Accumulator) *ir.Expr {
	if a.online != nil {
		return b.partialOnline(a)
	}
	value := b.Contents(a.value)
	if a.blocks != nil && a.blocks.Value.Op != ir.OpConst {
		return b.Add(a.blocks.Value, value)
	}
	return b.Convert(a.result, value)
}

// Finish returns the team's result.
func (b *Builder) Finish(a *Accumulator, team Team) *ir.Expr {
	b.Drop(a.value...)
	if b.Drop(a.blocks); a.online != nil {
		b.Drop(append(Cells{a.online.top}, a.online.sums...)...)
	}
	return b.Combine(team, a.combiner.Reduction, b.Partial(a))
}
