package lower

import "github.com/kiln/kiln/gen/internal/ir"

// An onlineBlocks has the finished blocks of an online reduction's sums, as weighed against the maximum top.
type onlineBlocks struct {
	top  *Cell
	sums Cells
}

// accumulateOnline takes in terms with one rescaling for them all.
func (b *Builder) accumulateOnline(a *Accumulator, terms []Term) {
	old, scores := a.value[0].Value, []*ir.Expr{a.value[0].Value}
	for _, term := range terms {
		scores = append(scores, b.Select(term.Valid, term.Value.Args[0], a.combiner.Identity.Args[0]))
	}
	top := b.JoinAll(b.Combiner(ir.Max, old), scores)
	for i, cell := range a.value[1:] {
		cell.Value = b.Mul(cell.Value, b.Weight(old, top))
		for _, term := range terms {
			weighted := b.Weight(term.Value.Args[0], top)
			if value := term.Value.Args[1+i]; value != b.Float(value.Type, 1) {
				weighted = b.Mul(weighted, value)
			}
			cell.Value = b.Select(term.Valid, b.Add(weighted, cell.Value), cell.Value)
		}
	}
	a.value[0].Value = top
}

// flushOnline ends a block.
func (b *Builder) flushOnline(a *Accumulator) {
	top := a.value[0].Value
	for i, blocks := range a.online.sums {
		blocks.Value, a.value[1+i].Value = b.AddBlock(b.Mul(blocks.Value, b.Weight(a.online.top.Value, top)), a.value[1+i].Value)
	}
	a.online.top.Value = top
}

func (b *Builder) partialOnline(a *Accumulator) *ir.Expr {
	value := b.Contents(a.value)
	if a.online.top.Value.Op == ir.OpConst {
		return value
	}
	return b.Map(value, func(i int, component *ir.Expr) *ir.Expr {
		if i == 0 {
			return component
		}
		return b.Add(b.Mul(a.online.sums[i-1].Value, b.Weight(a.online.top.Value, value.Args[0])), component)
	})
}
