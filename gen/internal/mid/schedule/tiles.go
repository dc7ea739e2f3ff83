package schedule

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/target"
)

const (
	// tileBlock is the side of a tile in which each invocation has one block of results.
	tileBlock = TileLanes * target.Vector
	// tileDepth is the least number of a reduction's points that pass through shared memory at a time.
	tileDepth = 8
)

func (p *Planner) contractions() []analysis.Contraction {
	return p.Contractions(p.lead.Axes, p.lead.Exprs())
}

// takesLargeTiles reports whether the registers can hold several blocks of results.
func (p *Planner) takesLargeTiles() bool {
	all := p.contractions()
	return len(all) == 1 && all[0].IsLight()
}

// crowdsTiles reports whether a join would put together contractions that each want large tiles.
func (f Fusion) crowdsTiles(join fuse.Join) bool {
	if min(join.Nest.Pattern, join.Pattern) != analysis.Product || !f.machine.RegisterTiles || f.promised || f.fewestDispatches {
		return false
	}
	all := f.Contractions(join.Nest.Axes, slices.Concat(join.Nest.Exprs(), join.Node.Exprs()))
	return len(all) > 1 && slices.ContainsFunc(all, func(c analysis.Contraction) bool { return f.WantsOwnTiles(c, f.machine.BusyProduct) })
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
	tile.Slab = slabOf(tile)
	return tile
}

// slabOf returns the depth at which each invocation fetches at least a run of each operand.
func slabOf(tile Contraction) int { return max(tileDepth, TileLanes/min(tile.High, tile.Wide)) }

// rowLengths returns the last extent of each buffer that e reads.
func rowLengths(e *ir.Expr) (extents []*ir.Expr) {
	for _, load := range analysis.Loads(e) {
		if len(load.Args) > 0 {
			extents = append(extents, analysis.RowLength(load))
		}
	}
	return extents
}

// tilesIdle returns where a contraction's tiles would leave much of a GPU, or of themselves, without work.
func (p *Planner) tilesIdle(c Choice) *ir.Expr {
	tile := p.contraction(c)
	return p.gridIdle(c.Kind == KindSmall, tile.High, tile.Wide)
}

// gridIdle is tilesIdle for tiles of high by wide blocks. The smallest that there are only need enough rows and columns.
func (p *Planner) gridIdle(smallest bool, high, wide int) *ir.Expr {
	first := p.contractions()[0]
	rows, cols := p.Expected(first.Rows, first.Reduction), p.Expected(first.Cols, first.Reduction)
	if smallest {
		return p.Less(p.Min(rows, cols), p.Int(TileLanes/2))
	}
	blocks := func(n int) *ir.Expr { return p.Int(int64(n * tileBlock)) }
	tiles := p.Product(p.Expected(first.Batch, first.Reduction), p.CeilQuo(rows, blocks(high)), p.CeilQuo(cols, blocks(wide)))
	narrow := p.Or(p.Less(rows, p.Plus(blocks(high-1), 1)), p.Less(cols, p.Plus(blocks(wide-1), 1)))
	return p.Or(p.Less(tiles, p.Int(int64(p.gpu.BusyTiles))), narrow)
}
