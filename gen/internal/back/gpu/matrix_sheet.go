package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/target"
)

// A sheet is rows of 32-bit sums in shared memory.
type sheet struct {
	region
	pitch int
}

// newSheet reserves one from a word of a memory on. The spare run of each row spreads a column over the banks.
func (u *matrixUnits) newSheet(memory *kir.Memory, first, height, width int) sheet {
	pitch := width + target.Vector
	return sheet{u.reserve(memory, first, first+height*pitch), pitch}
}

// shareOf returns a sheet from the subgroup's first fragment of a tile on.
func (u *matrixUnits) shareOf(tile *matrixTile, s sheet) kir.Panel {
	return kir.Panel{Memory: s.memory, Index: u.Plus(u.Add(u.Times(tile.row, s.pitch), tile.col), s.Lo), Pitch: s.pitch, Span: s.Span}
}

// storeBand writes a band of a tile to a sheet.
func (u *matrixUnits) storeBand(tile *matrixTile, band *ir.Expr, to sheet) {
	u.Emit(&kir.MatrixStore{From: tile.Matrix, Part: band, Parts: tile.height / bandRows, To: u.shareOf(tile, to)})
}

// sumsAt reads the run'th run of a row of a sheet.
func (u *matrixUnits) sumsAt(from sheet, row, run *ir.Expr) []*ir.Expr {
	index := u.Plus(u.Add(u.Times(row, from.pitch), u.Times(run, target.Vector)), from.Lo)
	var words []*ir.Expr
	for len(words) < target.Vector {
		words = append(words, u.Read(from.memory, u.Plus(index, len(words)), u.accessWords())...)
	}
	for i, word := range words {
		words[i] = u.Bitcast(u.factors.Value(), word)
	}
	return words
}

// eachBand stores each band of tiles in sheets, and visits those with the band's first row.
func (u *matrixUnits) eachBand(tiles []*matrixTile, visit func(first *ir.Expr, sheets []sheet)) {
	sheets, end := make([]sheet, len(tiles)), 0
	for i, tile := range tiles {
		sheets[i] = u.newSheet(u.pool, end, bandRows, tile.width)
		end = sheets[i].Hi
	}
	u.UnrolledOnHardware("band", tiles[0].height/bandRows, func(band *ir.Expr) {
		for i, tile := range tiles {
			u.storeBand(tile, band, sheets[i])
		}
		u.Barrier()
		visit(u.Times(band, bandRows), sheets)
		u.Barrier()
	})
}
