package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// AttentionTiles gives a workgroup a tile of results, and takes the keys Keys at a time: their scores as a product, and then their
// values as another, with the weights between in shared memory. Factors is set if both run on matrix units.
type AttentionTiles struct {
	Factors             ir.Type
	Height, Width, Keys int
	// Slab is the depth of the scores' product that passes through shared memory at a time.
	Slab int
	// Parts is the number of factors whose sum is a weight: two, unless the spec rounds it.
	Parts int
	// Blocks has each tile of keys summed apart, since matrix units would round too much off a sum of them all.
	Blocks bool
	// Exact, if set, is for a tile that meets a value that is not finite. Matrix units would spread that to rows that give it no weight.
	Exact *Decode
}

// Decode gives a workgroup a few Rows of an attention. Teams of Lanes neighbours each take Unroll keys
// at a time: they share each score's reductions, and then each lane has a run of the value's columns.
type Decode struct {
	Lanes        *ir.Expr
	Rows, Unroll int
}

func (t AttentionTiles) String() string {
	text := fmt.Sprintf("attention in tiles of %d x %d, %d keys at a time, %d deep", t.Height, t.Width, t.Keys, t.Slab)
	return text + clause(t.Factors != 0, fmt.Sprintf("on %s matrices", t.Factors))
}

func (t Decode) String() string {
	return fmt.Sprintf("attention for %d rows, %d keys at a time to teams of %s lanes", t.Rows, t.Unroll, t.Lanes)
}

const (
	// decodeLanes is the largest team, which is one subgroup on most devices, and decodeScores the most scores that it works on at once.
	decodeLanes  = 32
	decodeScores = 8
)

// attention returns that of the lead nest.
func (p *Planner) attention() (analysis.Attention, bool) {
	all := p.Attentions(p.lead.Axes, p.lead.Exprs())
	if p.lead.Pattern != analysis.Attends || len(all) != 1 || p.dispatch.Workgroup != 0 || slices.ContainsFunc(p.lead.Members, scattersWide) {
		return analysis.Attention{}, false
	}
	return all[0], true
}

func (p *Planner) attentionKinds() (kinds []Kind) {
	att, ok := p.attention()
	if !ok {
		return nil
	}
	if p.HasTiles(att) {
		if p.attentionFactors(att) != 0 {
			kinds = append(kinds, KindMatrixAttention)
		}
		kinds = append(kinds, KindAttention)
	}
	return append(kinds, KindDecode)
}

// attentionFactors returns the type in which matrix units can take both the scores and the values, or 0.
func (p *Planner) attentionFactors(att analysis.Attention) ir.Type {
	for _, t := range []ir.Type{plan.F16, plan.BF16} {
		if len(att.Products) > 0 && p.IsNarrow(att.Value, t) && !slices.ContainsFunc(att.Products, func(c analysis.Contraction) bool { own, _ := p.Factors(c); return own != t }) {
			return t
		}
	}
	return 0
}

func (p *Planner) attentionTiles(c Choice) AttentionTiles {
	att, _ := p.attention()
	tile := AttentionTiles{Height: tileBlock, Width: 2 * tileBlock, Keys: tileBlock, Slab: TileLanes}
	if c.Wide == 1 || c.Wide == 0 && p.HasAtMost(att.Cols, tileBlock) {
		tile.Width = tileBlock
	}
	if c.Kind != KindMatrixAttention {
		return tile
	}
	tile.Factors, tile.Slab = p.attentionFactors(att), tileBlock
	if tile.Parts = 2; att.Reduction.Reduction == ir.OnlineNarrow {
		tile.Parts = 1
	}
	tile.Blocks = p.Most(p.Expected([]ir.Range{att.Key}, att.Reduction)) > matrixTerms/tile.Parts
	rows := ir.Indexes(att.Rows)
	if tile.Parts > 1 || att.Reduction.Cond().UsesAny(rows) || att.Key.Lo.UsesAny(rows) || att.Key.Hi.UsesAny(rows) {
		tile.Exact = &Decode{Lanes: p.Int(int64(tile.Width / target.Vector)), Rows: 1, Unroll: 1}
	}
	return tile
}

func (t *tiler) decode() Decode {
	att, _ := t.attention()
	runs := t.Planner.CeilQuo(t.Planner.Points(att.Cols), t.Int(target.Vector))
	if !runs.OfDims() {
		runs = t.Int(decodeLanes)
	}
	d := Decode{Lanes: t.Planner.Between(t.Host(plan.OpCeilPow2, runs), 1, decodeLanes), Rows: 1, Unroll: 1}
	if t.isCompact() {
		return d
	}
	// Rows that share their keys go together, unless that leaves too few workgroups.
	if rows, fixed := t.Fixed(att.Rows); fixed && rows > 0 && !t.HasAtMost(att.Batch, t.gpu.BusyRows-1) {
		d.Rows = min(rows, target.Vector)
	}
	d.Rows = cmp.Or(t.choice.High, d.Rows)
	d.Unroll = cmp.Or(t.choice.Unroll, min(decodeScores/d.Rows, target.Vector))
	return d
}

// decodeInvocations returns a large workgroup where there are few, since each then has a multiprocessor to itself.
func (p *Planner) decodeInvocations() int {
	if att, _ := p.attention(); p.HasAtMost(slices.Concat(att.Batch, att.Rows), p.gpu.BusyRows) {
		return target.UsualInvocations
	}
	return usualInvocations
}

// fewQueries returns where tiles would have too few rows.
func (p *Planner) fewQueries() *ir.Expr {
	att, _ := p.attention()
	return p.Less(p.Expected(att.Rows, att.Reduction), p.Int(TileLanes))
}

func (p *Planner) attentionVariations(c Choice) (choices []Choice) {
	if c.Kind != KindDecode {
		c.Wide = 1
		return []Choice{c}
	}
	for _, c.Invocations = range []int{128, 256, 512, 1024} {
		for _, shape := range [][2]int{{1, 4}, {1, 8}, {4, 1}, {4, 2}} {
			c.High, c.Unroll = shape[0], shape[1]
			choices = append(choices, c)
		}
	}
	return choices
}
