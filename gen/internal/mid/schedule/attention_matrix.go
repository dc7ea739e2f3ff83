package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// AttentionCrews is the number of crews in a MatrixAttention, each with one strip of rows. SheetWidth is how many of a row's sums they exchange at a time.
	AttentionCrews = 4
	SheetWidth     = 32
	// heldDepth is the longest query for which there are registers.
	heldDepth = 128
)

// MatrixAttention is AttentionTiles with both products on matrix units.
type MatrixAttention struct {
	Factors             ir.Type
	Height, Width, Keys int
	// Slab is the depth of the scores' product that passes through shared memory at a time.
	Slab int
	// Held says that one slab has all of that product, and that the queries stay in registers.
	Held bool
	// Apart gives the values shared memory of their own, which saves two barriers for each tile of keys.
	Apart bool
	// Parts is the number of factors whose sum is a weight: two, unless the spec rounds it.
	Parts int
	// Blocks has each tile of keys summed apart, since matrix units would round too much off a sum of them all.
	Blocks bool
	// Exact, if set, is for a tile that meets a value that is not finite. Matrix units would spread that to rows that give it no weight.
	Exact *Decode
}

func (t MatrixAttention) String() string {
	return fmt.Sprintf("attention in tiles of %d x %d, %d keys at a time, %d deep, on %s matrices", t.Height, t.Width, t.Keys, t.Slab, t.Factors)
}

// panelBytes returns the shared memory for some factors of each key. Its lines, which have a spare run each, may go either way.
func (t MatrixAttention) panelBytes(factors int) int {
	return t.Keys*factors*t.Factors.Size() + max(t.Keys, factors)*target.RunBytes
}

// ScoreBytes returns the shared memory for the factors of the scores.
func (t MatrixAttention) ScoreBytes() int {
	if t.Held {
		return t.panelBytes(t.Slab)
	}
	return 2 * t.panelBytes(t.Slab)
}

func (t MatrixAttention) sharedBytes() int {
	// That is for the sheet, and for a few words for each row.
	rest := t.Height * 4 * (SheetWidth + 4*target.Vector)
	values := t.panelBytes(t.Width)
	if t.Apart {
		return t.ScoreBytes() + values + rest
	}
	return max(t.ScoreBytes(), values) + rest
}

func (p *Planner) matrixAttention(c Choice) MatrixAttention {
	att, _ := p.attention()
	att = p.Lean(att)
	tile := MatrixAttention{Factors: p.factors(), Height: tileBlock, Width: 2 * tileBlock, Keys: tileBlock, Slab: tileBlock}
	if c.Wide == 1 || c.Wide == 0 && p.HasAtMost(att.Cols, tileBlock) {
		tile.Width = tileBlock
	}
	if len(att.Products) == 1 && len(att.Products[0].Reduction.Bound) == 1 && p.HasAtMost(att.Products[0].Reduction.Ranges(), heldDepth) {
		tile.Held, tile.Slab = true, heldSlab(p.Most(p.Points(att.Products[0].Reduction.Ranges())))
	}
	if tile.Apart = true; tile.sharedBytes() > p.sharedBytes(c) {
		tile.Apart = false
	}
	if tile.Parts = 2; att.Rounded {
		tile.Parts = 1
	}
	tile.Blocks = p.Most(p.Expected([]ir.Range{att.Key}, att.Reduction)) > matrixTerms/tile.Parts
	rows := ir.Indexes(att.Rows)
	if tile.Parts > 1 || att.Mix || att.Reduction.Cond().UsesAny(rows) || att.Key.Lo.UsesAny(rows) || att.Key.Hi.UsesAny(rows) {
		tile.Exact = &Decode{Lanes: p.Int(int64(tile.Width / target.Vector)), Rows: 1, Unroll: 1}
	}
	return tile
}

func matrixAttentionVariations(c Choice) []Choice {
	c.Wide = 1
	return []Choice{c}
}

// attentionFactors returns the type in which matrix units can take both the scores and the values, or 0.
func (p *Planner) attentionFactors(att analysis.Attention) ir.Type {
	att = p.Lean(att)
	for _, t := range []ir.Type{plan.F16, plan.BF16} {
		if len(att.Products) > 0 && p.IsNarrow(att.Value, t) && !slices.ContainsFunc(att.Products, func(c analysis.Contraction) bool { own, _ := p.Factors(c); return own != t }) {
			return t
		}
	}
	return 0
}
