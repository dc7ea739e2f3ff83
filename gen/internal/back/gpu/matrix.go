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

// bandRows is the height of a band of a product's tile: the part in which each crew has one strip.
const bandRows = schedule.ProductCrews * kir.StripRows

// matrixUnits is a workgroup's subgroups, and the shared memory through which factors and sums pass in turn.
// A crew is the neighbouring invocations that have the same rows of a tile. Its subgroups take alternate fragments of those.
type matrixUnits struct {
	*nestEmitter
	factors            ir.Type
	invocations, crews int
	pool               *kir.Memory
	// y is the subgroup's crew, or the first of those that it spans, and x its place in that.
	y, x *ir.Expr
}

func (p *nestEmitter) newMatrixUnits(factors ir.Type, invocations, crews int) *matrixUnits {
	extent := func(name string, op plan.Op) *ir.Expr {
		return p.Constant(name, p.Between(p.Host(op, p.Int(int64(factors))), 1, target.RunBytes*2))
	}
	p.Kernel.Fragment = &kir.Fragment{
		Factors: factors, Rows: extent("rows", plan.OpMatrixRows), Cols: extent("cols", plan.OpMatrixCols), Depth: extent("depth", plan.OpMatrixDepth),
	}
	u := &matrixUnits{nestEmitter: p, factors: factors, invocations: invocations, crews: crews, pool: p.Shared("pool", plan.U32, p.Int(0))}
	lanes := p.Constant("lanes", p.Between(p.Host(plan.OpSubgroupSize), 1, invocations))
	subgroup := p.Quo(p.invocation, lanes)
	u.y, u.x = p.Quo(p.Mul(subgroup, lanes), p.Int(int64(u.crew()))), p.Rest(subgroup, p.Constant("sharers", u.sharers()))
	return u
}

// crew returns the number of invocations in one.
func (u *matrixUnits) crew() int { return u.invocations / u.crews }

// sharers returns the number of subgroups that divide a crew's fragments, as the host computes it. It is 1 where each needs whole rows.
func (u *matrixUnits) sharers() *ir.Expr {
	switch u.Tiling.(type) {
	case schedule.FragmentAttention, schedule.FragmentMix:
		return u.Int(1)
	}
	return u.Between(u.Quo(u.Int(int64(u.crew())), u.Host(plan.OpSubgroupSize)), 1, u.crew())
}

// A region is some words of shared memory.
type region struct {
	memory *kir.Memory
	kir.Span
}

// reserve makes a memory at least end words long, and returns the region from first to there.
func (u *matrixUnits) reserve(memory *kir.Memory, first, end int) region {
	memory.Len = u.Max(memory.Len, u.Int(int64(end)))
	return region{memory, kir.Span{Lo: first, Hi: end}}
}

// A matrixTile is a workgroup's sums, of which the subgroup's first fragment starts at a row and a column.
type matrixTile struct {
	*kir.Matrix
	height, width int
	row, col      *ir.Expr
}

// newTile returns sums that are zero.
func (u *matrixUnits) newTile(name string, height, width int) *matrixTile {
	cols, band := u.Host(plan.OpMatrixCols, u.Int(int64(u.factors))), u.crews*kir.StripRows
	gap := u.Between(u.Mul(cols, u.sharers()), 1, width)
	m := &kir.Matrix{
		Name: name, Strips: u.Int(int64(height / band)), Spacing: band,
		Across: u.Constant("across", u.Quo(u.Int(int64(width)), gap)), Gap: u.Constant("gap", gap),
	}
	if height == band {
		// A wide subgroup has the strips of several crews.
		m.Strips, m.Spacing = u.Constant("strips", u.Between(u.Quo(u.Host(plan.OpSubgroupSize), u.Int(int64(u.crew()))), 1, u.crews)), kir.StripRows
	}
	u.Kernel.Matrices = append(u.Kernel.Matrices, m)
	u.Emit(&kir.MatrixClear{To: m})
	// Counting columns in eights, as fragments do, shows that the subgroup's first one starts a word of any factors.
	eights := u.Constant("eights", u.Between(u.Quo(cols, u.Int(8)), 1, width))
	return &matrixTile{m, height, width, u.Times(u.y, kir.StripRows), u.Times(u.Mul(u.x, eights), 8)}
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
		u := p.newMatrixUnits(shape.Factors, shape.Invocations(), schedule.ProductCrews)
		var tiles []*matrixTile
		for _, c := range all {
			tiles = append(tiles, u.product(c, shape, side{g.rows, row, g.height}, side{g.cols, col, g.width}, p.At(g.batch, batch).Apply))
		}
		(&epilogue{u, g, batch, row, col}).run(tiles)
	}}
}

// product returns the sums of a contraction for some rows and columns. The pool is free before and after.
func (u *matrixUnits) product(c analysis.Contraction, shape schedule.Matrices, rows, cols side, inBatch func(*ir.Expr) *ir.Expr) *matrixTile {
	left := u.newPanel(u.pool, inBatch(c.Left[0]), rows, shape.Slab, 0)
	right := u.newPanel(u.pool, inBatch(c.Right[0]), cols, shape.Slab, left.Hi)
	depth, sums := u.depthOf(c.Reduction.Ranges()), u.newTile("sums", rows.length, cols.length)
	// The last slab goes first, since only it can be cut short.
	whole := u.Quo(u.Max(u.Plus(depth.points, -1), u.Int(0)), u.Int(int64(shape.Slab)))
	fetch := func(s depthSlab) (refill func()) {
		storeLeft, storeRight := u.fetch(left, s), u.fetch(right, s)
		return func() {
			storeLeft()
			storeRight()
		}
	}
	fetch(depth.slab(whole, false))()
	multiply := func() {
		u.Barrier()
		u.mulAdd(sums, left, right)
		u.Barrier()
	}
	step := func(n *ir.Expr) {
		// Ahead of the barrier, the driver cannot put the loads off until they are needed.
		refill := fetch(depth.slab(n, true))
		if shape.Overlaps {
			u.Barrier()
			u.mulAddBeside(sums, left, right, refill)
			return
		}
		multiply()
		refill()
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
	u.Emit(&kir.MatrixMulAdd{To: sums.Matrix, Left: u.from(left, sums.row, 0), Right: u.from(right, sums.col, 0), Depth: left.slab})
}

// hold loads some depth of a tile's left or right factors into registers.
func (u *matrixUnits) hold(name string, from kir.Factors, of *matrixTile, left bool, depth int) kir.Factors {
	held := &kir.Operand{Name: name, Of: of.Matrix, Left: left, Depth: depth}
	u.Emit(&kir.MatrixLoad{Dst: held, From: from.Panel})
	return kir.Factors{Held: held}
}

// mulAddBeside is mulAdd, a barrier and then refill. The last products wait in registers, so that they run while the panels are refilled.
func (u *matrixUnits) mulAddBeside(sums *matrixTile, left, right *panel, refill func()) {
	step := 2 * u.runLength()
	early := left.slab - step
	u.Emit(&kir.MatrixMulAdd{To: sums.Matrix, Left: u.from(left, sums.row, 0), Right: u.from(right, sums.col, 0), Depth: early})
	last := &kir.MatrixMulAdd{To: sums.Matrix, Depth: step}
	last.Left = u.hold("left", u.from(left, sums.row, early), sums, true, step)
	last.Right = u.hold("right", u.from(right, sums.col, early), sums, false, step)
	u.Barrier()
	refill()
	u.Emit(last)
}
