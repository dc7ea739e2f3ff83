package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// tileBlock is the side of a tile in which each invocation has one block of results.
	tileBlock = TileLanes * target.Vector
	// tileDepth is the least number of a reduction's points that pass through shared memory at a time.
	tileDepth = 8
	// transposeSide gives each invocation one run of a tile.
	transposeSide = 32
	// bandCells is the rows of all a stencil's fields that an invocation holds, each a run wide.
	bandCells = 12
)

func (p *Planner) contractions() []analysis.Contraction {
	return p.Contractions(p.lead.Axes, p.lead.Exprs())
}

// takesLargeTiles reports whether the registers can hold several blocks of results.
func (p *Planner) takesLargeTiles() bool {
	all := p.contractions()
	return len(all) == 1 && len(all[0].Left)+len(all[0].Right) == 2 && all[0].Reduction.Type.Size() == 4
}

func (p *Planner) contraction(c Choice) Contraction {
	tile := Contraction{High: 2, Wide: 2, BlockTerms: target.TileTerms}
	switch first := p.contractions()[0]; {
	case c.Kind == KindSmall:
		tile.High, tile.Wide = 1, 1
	case c.High != 0:
		tile.High, tile.Wide = c.High, c.Wide
	case p.HasAtMost(first.Rows, tileBlock):
		tile.High = 1
	case p.HasAtMost(first.Cols, tileBlock):
		tile.Wide = 1
	}
	// Each invocation fetches at least a run of each operand.
	tile.Slab = max(tileDepth, TileLanes/min(tile.High, tile.Wide))
	return tile
}

// tilesIdle returns where a contraction's tiles would leave much of a GPU, or of themselves, without work.
func (p *Planner) tilesIdle(c Choice) *ir.Expr {
	first, tile := p.contractions()[0], p.contraction(c)
	rows, cols := p.Points(first.Rows), p.Points(first.Cols)
	if c.Kind == KindSmall {
		return p.Less(p.Min(rows, cols), p.Int(TileLanes/2))
	}
	blocks := func(n int) *ir.Expr { return p.Int(int64(n * tileBlock)) }
	tiles := p.Product(p.Points(first.Batch), p.CeilQuo(rows, blocks(tile.High)), p.CeilQuo(cols, blocks(tile.Wide)))
	narrow := p.Or(p.Less(rows, p.Plus(blocks(tile.High-1), 1)), p.Less(cols, p.Plus(blocks(tile.Wide-1), 1)))
	return p.Or(p.Less(tiles, p.Int(int64(p.gpu.BusyTiles))), narrow)
}

func (t *tiler) stencil() Stencil {
	height := bandCells / len(t.nest.Stencil.Fields)
	if analysis.Size(t.exprs()...) > 100 {
		height = max(height*2/3, target.Vector)
	}
	return Stencil{Height: cmp.Or(t.choice.Unroll, height)}
}

func (t *tiler) scan() Scan {
	if across := slices.ContainsFunc(t.members, func(m *flow.Node) bool { return m.Chunks.Across }); !across {
		return Scan{Unroll: target.Vector}
	}
	return Scan{Unroll: cmp.Or(t.choice.Unroll, 8)}
}
