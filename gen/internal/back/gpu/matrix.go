package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// bandRows is the height of a band: the part of a tile in which each subgroup has one strip.
const bandRows = schedule.SubgroupRows * kir.StripRows

// matrixUnits is a workgroup's subgroups, and the shared memory through which factors and sums pass in turn.
type matrixUnits struct {
	*nestEmitter
	factors     ir.Type
	invocations int
	pool        *kir.Memory
	// y and x are the subgroup's place among the others.
	y, x *ir.Expr
}

func (p *nestEmitter) newMatrixUnits(factors ir.Type, invocations int) *matrixUnits {
	extent := func(name string, op plan.Op) *ir.Expr {
		return p.Constant(name, p.Between(p.Host(op, p.Int(int64(factors))), 1, target.RunBytes*2))
	}
	p.Kernel.Fragment = &kir.Fragment{
		Factors: factors, Rows: extent("rows", plan.OpMatrixRows), Cols: extent("cols", plan.OpMatrixCols), Depth: extent("depth", plan.OpMatrixDepth),
	}
	subgroup := p.Quo(p.invocation, p.Constant("lanes", p.Between(p.Host(plan.OpSubgroupSize), 1, invocations)))
	rows := p.Int(schedule.SubgroupRows)
	return &matrixUnits{p, factors, invocations, p.Shared("pool", plan.U32, p.Int(0)), p.Rest(subgroup, rows), p.Quo(subgroup, rows)}
}

// reserve makes the pool at least end words long, and returns the span from first to there.
func (u *matrixUnits) reserve(first, end int) kir.Span {
	u.pool.Len = u.Max(u.pool.Len, u.Int(int64(end)))
	return kir.Span{Lo: first, Hi: end}
}

// A matrixTile is a workgroup's sums, of which the subgroup has the columns from first on.
type matrixTile struct {
	*kir.Matrix
	width int
	first *ir.Expr
}

// newTile returns sums that are zero.
func (u *matrixUnits) newTile(name string, height, width int) *matrixTile {
	cols := u.Quo(u.Times(u.Host(plan.OpSubgroupSize), schedule.SubgroupRows*width), u.Int(int64(u.invocations)))
	fragments := u.Quo(cols, u.Host(plan.OpMatrixCols, u.Int(int64(u.factors))))
	m := &kir.Matrix{Name: name, Strips: height / bandRows, Spacing: bandRows, Across: u.Constant("across", u.Between(fragments, 1, width))}
	u.Kernel.Matrices = append(u.Kernel.Matrices, m)
	u.Emit(&kir.MatrixClear{To: m})
	// Counting columns in eights, as fragments do, shows that the subgroup's first one starts a word of any factors.
	eights := u.Constant("eights", u.Between(u.Quo(cols, u.Int(8)), 1, width))
	return &matrixTile{m, width, u.Times(u.Mul(u.x, eights), 8)}
}

// accessWords returns the width of the pool's elements. A fragment of bytes may start in the middle of a wider one.
func (u *matrixUnits) accessWords() int {
	if u.factors.Size() == 1 {
		return 1
	}
	return target.Vector
}

// matrices gives a workgroup a tile of results, which its subgroups keep as cooperative matrices.
func (p *nestEmitter) matrices(shape schedule.Matrices) tiling {
	all, g := p.takeContractions(shape.Height, shape.Width)
	down, across, count := p.gridTiles(g)
	return tiling{count, func(tile *ir.Expr) {
		batch, row, col := p.locateInBands(g, tile, down, across)
		u := p.newMatrixUnits(shape.Factors, shape.Invocations())
		var tiles []*matrixTile
		for _, c := range all {
			tiles = append(tiles, u.product(c, shape, side{g.rows, row, g.height}, side{g.cols, col, g.width}, p.At(g.batch, batch).Apply))
		}
		if peeled := p.peeledOutput(g); peeled != nil {
			u.eachBand(tiles, func(first *ir.Expr, sheets []sheet) { u.emitPeeled(g, batch, p.Add(row, first), col, sheets, peeled) })
			return
		}
		u.eachRun(tiles, func(r, run *ir.Expr, sums [][]*ir.Expr) {
			p.emitRun(g, batch, p.Add(row, r), p.Add(p.Divided(col, target.Vector), run), sums)
		})
	}}
}

// product returns the sums of a contraction for some rows and columns. The pool is free before and after.
func (u *matrixUnits) product(c analysis.Contraction, shape schedule.Matrices, rows, cols side, inBatch func(*ir.Expr) *ir.Expr) *matrixTile {
	left := u.newPanel(inBatch(c.Left[0]), rows, shape.Slab, 0)
	right := u.newPanel(inBatch(c.Right[0]), cols, shape.Slab, left.Hi)
	depth, sums := u.depthOf(c.Reduction.Ranges()), u.newTile("sums", rows.length, cols.length)
	// The last slab goes first, since only it can be cut short.
	whole := u.Quo(u.Max(u.Plus(depth.points, -1), u.Int(0)), u.Int(int64(shape.Slab)))
	storeLeft, storeRight := u.fetch(left, depth, whole, false), u.fetch(right, depth, whole, false)
	storeLeft()
	storeRight()
	multiply := func() {
		u.Barrier()
		u.mulAdd(sums, left, right)
		u.Barrier()
	}
	step := func(slab *ir.Expr) {
		// Ahead of the barrier, the driver cannot put the loads off until they are needed.
		storeLeft, storeRight := u.fetch(left, depth, slab, true), u.fetch(right, depth, slab, true)
		multiply()
		storeLeft()
		storeRight()
	}
	if shape.BlockTerms == 0 || u.Target.Most(depth.points) <= shape.BlockTerms {
		u.For("slab", lower.Span{Lo: u.Int(0), Hi: whole, Step: u.Int(1), Unroll: kir.Rolled}, step)
		multiply()
		return sums
	}
	blocks := u.newTile("blocks", rows.length, cols.length)
	u.ForBlocks(whole, shape.BlockTerms/shape.Slab, step, func() {
		u.Emit(&kir.MatrixAdd{To: blocks.Matrix, From: sums.Matrix})
		u.Emit(&kir.MatrixClear{To: sums.Matrix})
	})
	multiply()
	u.Emit(&kir.MatrixAdd{To: sums.Matrix, From: blocks.Matrix})
	return sums
}

// mulAdd adds the product of two panels to the subgroup's share of a tile.
func (u *matrixUnits) mulAdd(sums *matrixTile, left, right *panel) {
	u.Emit(&kir.MatrixMulAdd{To: sums.Matrix, Left: u.from(left, u.Times(u.y, kir.StripRows)), Right: u.from(right, sums.first), Depth: left.slab})
}
