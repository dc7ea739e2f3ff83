package schedule

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
)

// MatrixMix is MatrixAttention for a mix whose rows keep the left factors of all its products in registers.
// That leaves room for only a sheet's width of keys at a time, whose factors and values are all in shared memory at once.
type MatrixMix struct {
	MatrixAttention
	// Slabs has the depth of each product's panel.
	Slabs []int
	// Values is the product whose right factors are also the values, or -1.
	Values int
	// Notes is the number of parts of a weight that are computed once for each key: see analysis.PerKey.
	Notes int
}

func (t MatrixMix) String() string {
	return fmt.Sprintf("mix in tiles of %d x %d, %d keys at a time, on %s matrices", t.Height, t.Width, t.Keys, t.Factors) + clause(t.Values >= 0, "keys as values")
}

func (t MatrixMix) sharedBytes() int {
	panels, rows := 0, 0
	for _, slab := range t.Slabs {
		// The rows' factors pass through first.
		panels, rows = panels+t.panelBytes(slab), max(rows, t.panelBytes(slab)*t.Height/t.Keys)
	}
	if t.Values < 0 {
		panels += t.panelBytes(t.Width)
	}
	return max(panels, rows) + t.Notes*t.Keys*4 + t.Height*4*(SheetWidth+4*target.Vector)
}

// onMatrixUnits returns the tiling of KindMatrixAttention.
func (p *Planner) onMatrixUnits(c Choice) Tiling {
	if tile, ok := p.matrixMix(c); ok && tile.sharedBytes() <= p.sharedBytes(c) {
		return tile
	}
	return p.matrixAttention(c)
}

// matrixMix reports whether the attention is a mix whose products are short enough.
func (p *Planner) matrixMix(c Choice) (tile MatrixMix, ok bool) {
	att, _ := p.attention()
	att = p.Lean(att)
	tile = MatrixMix{MatrixAttention: p.matrixAttention(c), Values: -1, Notes: len(analysis.PerKey(att))}
	tile.Keys = SheetWidth
	for i, product := range att.Products {
		depth := product.Reduction.Ranges()
		if len(depth) != 1 || !p.HasAtMost(depth, heldDepth) {
			return tile, false
		}
		if tile.Slabs = append(tile.Slabs, heldSlab(p.Most(depth[0].Hi))); tile.Slabs[i] == tile.Width && p.areValues(att, product) {
			tile.Values = i
		}
	}
	return tile, att.Mix
}

// FragmentMix is to MatrixMix what FragmentAttention is to MatrixAttention.
type FragmentMix struct{ MatrixMix }

func (t FragmentMix) String() string { return t.MatrixMix.String() + ", weighed in fragments" }

// mixesInFragments reports whether a mix has no mask but its limits, and reads nothing for each pair of a row and a key.
func (p *Planner) mixesInFragments(att analysis.Attention) bool {
	if _, held := p.matrixMix(Choice{}); !held || !att.Unmasked.IsBool(true) {
		return false
	}
	att = p.Lean(att)
	given, perPair := analysis.PerKey(att), false
	ir.Walk(func(e *ir.Expr) bool {
		known := slices.Contains(given, e) || e.Op == ir.OpReduce
		perPair = perPair || !known && e.Op == ir.OpLoad && e.Uses(att.Key.Index)
		return !known
	}, att.Taken)
	return !perPair
}

func (p *Planner) fragmentMix(c Choice) FragmentMix {
	tile, _ := p.matrixMix(c)
	tile.Blocks = false
	return FragmentMix{tile}
}

// heldSlab returns the slab that has all of a depth. Slabs come in powers of two, which the invocations share evenly.
func heldSlab(depth int) int { return max(1<<bits.Len(uint(max(depth, 1)-1)), SheetWidth) }

// areValues reports whether the right factors of a product are an attention's values, with their depth as its columns.
func (p *Planner) areValues(att analysis.Attention, c analysis.Contraction) bool {
	depth := c.Reduction.Ranges()
	return len(att.Cols) == 1 && att.Cols[0].Hi == depth[0].Hi && p.At(depth, []*ir.Expr{p.Var(att.Cols[0].Index)}).Apply(c.Right[0]) == att.Value
}
