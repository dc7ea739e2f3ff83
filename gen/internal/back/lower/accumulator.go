package lower

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// An Accumulator is one invocation's part of a reduction.
type Accumulator struct {
	op ir.Op
	// at is the index of value, for argmin and argmax. blocks has the finished blocks of a float sum.
	value, at, blocks *Cell
}

// Accumulator returns an empty accumulator. With arg it also finds the winning index.
func (b *Builder) Accumulator(op ir.Op, t ir.Type, arg bool) *Accumulator {
	a := &Accumulator{op: op, value: b.Cell(ir.ReductionOf(op).String(), b.Identity(op, t))}
	if arg {
		a.at = b.Cell("at", b.Int(-1))
	} else if op == ir.OpAdd && t.IsFloat() {
		a.blocks = b.Cell("blocks", b.Zero(t))
	}
	return a
}

// Accumulate takes in values[i] at points[i], where that is valid. Indexes rise from call to call.
func (b *Builder) Accumulate(a *Accumulator, points []Point, values []*ir.Expr) {
	identity, terms := b.Identity(a.op, a.value.Value.Type), make([]*ir.Expr, len(points))
	for i, p := range points {
		switch {
		case a.at != nil:
			wins := b.And(p.Valid, b.Or(b.Apply(ir.OpLt, a.at.Value, b.Int(0)), b.Beats(a.op, values[i], a.value.Value)))
			a.value.Value, a.at.Value = b.Select(wins, values[i], a.value.Value), b.Select(wins, p.Index, a.at.Value)
		case !identity.Type.IsFloat() && a.op != ir.OpMin && a.op != ir.OpMax:
			// NVIDIA's driver 580 miscompiles min(min(a, -p), -p), which is why min and max go by the tree below.
			a.value.Value = b.Select(p.Valid, b.Apply(a.op, a.value.Value, values[i]), a.value.Value)
		default:
			terms[i] = b.Select(p.Valid, values[i], identity)
		}
	}
	if terms[0] == nil {
		return
	}
	if a.op != ir.OpAdd || !slices.ContainsFunc(terms, func(e *ir.Expr) bool { return e.Op == ir.OpMul }) {
		terms = []*ir.Expr{b.Builder.Combine(a.op, terms)}
	}
	// Products join one by one, so that each contracts to an fma.
	for _, term := range terms {
		a.value.Value = b.Apply(a.op, term, a.value.Value)
	}
}

// Take takes in one value.
func (b *Builder) Take(a *Accumulator, value *ir.Expr) {
	b.Accumulate(a, []Point{{Valid: b.Bool(true)}}, []*ir.Expr{value})
}

// Flush ends a block of a float sum.
func (b *Builder) Flush(a *Accumulator) {
	if a.blocks != nil {
		a.blocks.Value, a.value.Value = b.AddBlock(a.blocks.Value, a.value.Value)
	}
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
	if a.blocks == nil || a.blocks.Value.Op == ir.OpConst {
		return a.value.Value
	}
	return b.Add(a.blocks.Value, a.value.Value)
}

// Finish returns the team's result, and for argmin and argmax its lowest index or -1.
func (b *Builder) Finish(a *Accumulator, team Team) (value, at *ir.Expr) {
	b.Drop(a.value, a.at, a.blocks)
	own := b.Partial(a)
	if value = b.Combine(team, a.op, own); a.at == nil {
		return value, nil
	} else if team.Lanes.IsInt(1) {
		return value, a.at.Value
	}
	// As a u32, -1 loses to every index.
	tied := b.Convert(plan.U32, b.Select(b.Beats(a.op, value, own), b.Int(-1), a.at.Value))
	return value, b.Convert(plan.I32, b.Combine(team, ir.OpMin, tied))
}
