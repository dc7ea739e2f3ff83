package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
)

// AttentionTiles gives a workgroup a tile of results, and takes the keys Keys at a time: their scores as a product, and then their
// values as another, with the weights between in shared memory.
type AttentionTiles struct {
	Height, Width, Keys int
	// Slab is the depth of either product that passes through shared memory at a time.
	Slab int
}

func (t AttentionTiles) String() string {
	return fmt.Sprintf("attention in tiles of %d x %d, %d keys at a time, %d deep", t.Height, t.Width, t.Keys, t.Slab)
}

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
			kinds = p.matrixAttentionKinds()
		}
		kinds = append(kinds, KindAttention)
	}
	return append(kinds, KindDecode)
}

func (p *Planner) attentionTiles(c Choice) AttentionTiles {
	att, _ := p.attention()
	tile := AttentionTiles{Height: tileBlock, Width: 2 * tileBlock, Keys: 2 * tileBlock, Slab: TileLanes}
	// Each further product would keep as many scores in registers, which only a mix can spare.
	if len(att.Products) > 1 && !att.Mix || p.HasAtMost([]ir.Range{att.Key}, tileBlock) {
		tile.Keys = tileBlock
	}
	if c.Wide == 1 || c.Wide == 0 && p.HasAtMost(att.Cols, tileBlock) {
		tile.Width = tileBlock
	}
	return tile
}

// fewQueries returns where tiles would have too few rows.
func (p *Planner) fewQueries() *ir.Expr {
	att, _ := p.attention()
	return p.Less(p.Expected(att.Rows, att.Reduction), p.Int(TileLanes))
}

func attentionVariations(c Choice) []Choice {
	c.Wide = 1
	return []Choice{c}
}
