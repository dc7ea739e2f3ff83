package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// tileLanes is the invocations along each side of a tile. Each takes one or two runs of that side.
	tileLanes = 16
	tileBlock = tileLanes * lower.Vector
	// busyTiles is the number of tiles that occupies a GPU.
	busyTiles = 100
	// tileDepth is the least number of the reduction's points that pass through shared memory at a time.
	tileDepth = 8
)

// contractions lists large tiles for large results, then small tiles.
func (c *chooser) contractions() {
	all := fuse.Contractions(c.Spec, c.nest.Axes, c.nest.Exprs())
	if len(all) == 0 {
		return
	}
	first := all[0]
	rows, cols := c.Points(first.Rows), c.Points(first.Cols)
	var extents []*ir.Expr
	for _, load := range flow.Loads(first.Reduction) {
		if len(load.Args) > 0 {
			extents = append(extents, load.Buffer.Shape[len(load.Args)-1])
		}
	}
	high, wide := 2, 2
	if c.Within(first.Rows, tileBlock) {
		high = 1
	} else if c.Within(first.Cols, tileBlock) {
		wide = 1
	}
	if len(all) == 1 && len(first.Left)+len(first.Right) == 2 && first.Reduction.Type.Size() == 4 {
		large := c.named("large", func(p *part) tiling { return p.contraction(high, wide) })
		tiles := c.Product(c.Points(first.Batch), c.CeilQuo(rows, c.Int(int64(high*tileBlock))), c.CeilQuo(cols, c.Int(int64(wide*tileBlock))))
		narrow := c.Or(c.Less(rows, c.Int(int64((high-1)*tileBlock+1))), c.Less(cols, c.Int(int64((wide-1)*tileBlock+1))))
		large.unless = c.Or(c.Less(tiles, c.Int(busyTiles)), narrow)
		c.addAligned(large, extents...)
		c.add(large)
	}
	small := c.named("small", func(p *part) tiling { return p.contraction(1, 1) })
	small.unless = c.Less(c.Min(rows, cols), c.Int(tileLanes/2))
	c.add(small)
}

// A tiled contraction is one reduction over a workgroup's tile.
type tiled struct {
	*part
	flow.Contraction
	grid
	// depth is the number of points in the reduction.
	depth *ir.Expr
	// sums has a cell for each of the invocation's rows and columns.
	sums [][]*lower.Cell
	// at is the tile's batch coordinates.
	at []*ir.Expr
}

// An operand is an expression that passes through shared memory: two slabs of depth by side, so that one fills while the other is read.
type operand struct {
	expr *ir.Expr
	left bool
	// side is the tile's height for a left operand, else its width.
	side int
	// alongDepth says that neighbours in memory are neighbours in the reduction.
	alongDepth bool
	slabs      *kir.Memory
	fetched    []*lower.Cell
}

// contraction gives a workgroup a tile of results, of which each invocation keeps high by wide blocks of 4 by 4 in registers.
func (p *part) contraction(high, wide int) tiling {
	all := fuse.Contractions(p.Target.Spec, p.axes, p.exprs())
	if len(all) == 0 {
		return p.teams()
	}
	g := grid{all[0].Batch, all[0].Rows, all[0].Cols, high * tileBlock, wide * tileBlock}
	var reductions []*ir.Expr
	for _, c := range all {
		reductions = append(reductions, c.Reduction)
	}
	p.punch(reductions...)
	down, across, count := p.gridTiles(g)
	return tiling{count, func(tile *ir.Expr) {
		batch, row, col := p.locate(g, tile, down, across)
		// A subgroup of 32 covers 4 by 8 lanes, so that it reads few distinct vectors from each slab.
		at := p.Unflatten(p.invocation, []*ir.Expr{p.Int(4), p.Int(2), p.Int(4), p.Int(8)})
		y := p.Within("y", p.Add(p.Times(at[0], 4), at[2]), p.Int(0), p.Int(tileLanes), p.Bool(true))
		x := p.Within("x", p.Add(p.Times(at[1], 8), at[3]), p.Int(0), p.Int(tileLanes), p.Bool(true))
		var done []*tiled
		for _, c := range all {
			t := &tiled{part: p, Contraction: c, grid: g, depth: p.Points(c.Reduction.Ranges()), at: batch}
			t.accumulate(row, col, y, x)
			done = append(done, t)
		}
		for r := range high * lower.Vector {
			i, inside := p.Below("i", p.Add(row, p.offset(y, r)), p.Product(ir.Extents(g.rows)...))
			var sites []site
			for run := range wide {
				first := p.Add(p.Quo(col, p.Int(lower.Vector)), p.Plus(x, run*tileLanes))
				for c, point := range p.run4("j", first, p.Product(ir.Extents(g.cols)...)) {
					s := site{coords: p.coords(g, batch, i, point.Index), valid: p.And(inside, point.Valid)}
					for _, t := range done {
						s.fills = append(s.fills, t.sums[r][run*lower.Vector+c].Value)
					}
					sites = append(sites, s)
				}
			}
			p.emit(p.members, p.axes, sites)
		}
	}}
}

// offset returns the offset in a tile of a lane's n'th row or column.
func (p *part) offset(lane *ir.Expr, n int) *ir.Expr {
	return p.Plus(p.Times(lane, lower.Vector), n/lower.Vector*tileBlock+n%lower.Vector)
}

// slab returns the number of points of the reduction in a slab: enough for each invocation to fetch a run.
func (t *tiled) slab() int {
	return max(tileDepth, usualInvocations*lower.Vector/min(t.height, t.width))
}

// pitch is the length of a slab's rows. The spare run spreads a column over the banks.
func (o *operand) pitch() int { return o.side + lower.Vector }

func (t *tiled) accumulate(row, col, y, x *ir.Expr) {
	op := t.Reduction.Reduction.Combiner()
	var operands []*operand
	for i, e := range slices.Concat(t.Left, t.Right) {
		o := &operand{expr: e, left: i < len(t.Left), side: t.width}
		if o.left {
			o.side = t.height
		}
		o.slabs = t.Shared("slabs", e.Type, t.Int(int64(2*t.slab()*o.pitch())))
		if loads := flow.Loads(e); len(loads) > 0 {
			widest := slices.MaxFunc(loads, func(a, b *ir.Expr) int { return len(a.Free) - len(b.Free) })
			o.alongDepth = !flow.Fastest(widest).UsesAny(ir.Indexes(slices.Concat(t.Rows, t.Cols)))
		}
		for _, value := range t.fetch(o, row, col, t.Int(0)) {
			o.fetched = append(o.fetched, t.Cell("fetched", value))
		}
		operands = append(operands, o)
	}
	t.sums = make([][]*lower.Cell, t.height/tileLanes)
	for r := range t.sums {
		for range t.width / tileLanes {
			t.sums[r] = append(t.sums[r], t.Cell("sum", t.Identity(op, t.Reduction.Type)))
		}
	}
	// Each pass takes both slabs, so that their addresses are constants.
	passes := t.CeilQuo(t.depth, t.Int(int64(2*t.slab())))
	steps := t.Times(passes, 2)
	t.forPasses(passes, func(pass *ir.Expr) {
		for half := range 2 {
			step, slab := t.Plus(t.Times(pass, 2), half), t.Int(int64(half*t.slab()))
			next := t.Within("next", t.Min(t.Plus(step, 1), t.Plus(steps, -1)), t.Int(0), steps, t.Bool(true))
			// Ahead of the barrier, the driver cannot put the fetch off until it is needed.
			for _, o := range operands {
				t.stage(o, slab)
				for i, value := range t.fetch(o, row, col, next) {
					o.fetched[i].Value = value
				}
			}
			t.Barrier()
			t.multiply(operands, slab, step, y, x)
		}
	})
	for _, o := range operands {
		t.Drop(o.fetched...)
	}
	if t.Drop(slices.Concat(t.sums...)...); t.groups != t.count {
		t.Barrier()
	}
}

// forPasses emits the loop over the reduction. A long f32 sum goes in blocks, whose totals double its registers.
func (t *tiled) forPasses(passes *ir.Expr, body func(pass *ir.Expr)) {
	if t.Reduction.Reduction != ir.Sum || t.Reduction.Type != plan.F32 || t.Target.Most(t.depth) <= flow.TileTerms {
		t.For("pass", t.Upto(passes), body)
		return
	}
	sums := slices.Concat(t.sums...)
	totals := make([]*lower.Cell, len(sums))
	for i := range totals {
		totals[i] = t.Cell("blocks", t.Zero(plan.F32))
	}
	t.ForBlocks(passes, flow.TileTerms/(2*t.slab()), body, func() {
		for i, sum := range sums {
			totals[i].Value, sum.Value = t.AddBlock(totals[i].Value, sum.Value)
		}
	})
	for i, sum := range sums {
		sum.Value = t.Add(totals[i].Value, sum.Value)
	}
	t.Drop(totals...)
}

// share returns the place in a slab of the n'th run that the invocation fetches: its line, and which run of that line.
func (t *tiled) share(o *operand, n int) (line, run *ir.Expr) {
	runs := o.side / lower.Vector
	if o.alongDepth {
		runs = t.slab() / lower.Vector
	}
	flat := t.Plus(t.invocation, n*usualInvocations)
	return t.Quo(flat, t.Int(int64(runs))), t.Rest(flat, t.Int(int64(runs)))
}

// fetch evaluates the invocation's share of an operand in the step'th slab. Points past the end give 0.
func (t *tiled) fetch(o *operand, row, col, step *ir.Expr) []*ir.Expr {
	first, group := row, t.grid.rows
	if !o.left {
		first, group = col, t.grid.cols
	}
	extent, ranges := t.Product(ir.Extents(group)...), t.Reduction.Ranges()
	var exprs []*ir.Expr
	for n := range t.slab() * o.side / lower.Vector / usualInvocations {
		line, run := t.share(o, n)
		sides, depths := make([]lower.Point, lower.Vector), make([]lower.Point, lower.Vector)
		if o.alongDepth {
			sides[0].Index, sides[0].Valid = t.Below("i", t.Add(first, line), extent)
			sides, depths = slices.Repeat(sides[:1], lower.Vector), t.run4("k", t.Add(t.Times(step, t.slab()/lower.Vector), run), t.depth)
		} else {
			depths[0].Index, depths[0].Valid = t.Below("k", t.Add(t.Times(step, t.slab()), line), t.depth)
			sides, depths = t.run4("i", t.Add(t.Quo(first, t.Int(lower.Vector)), run), extent), slices.Repeat(depths[:1], lower.Vector)
		}
		for c, side := range sides {
			coords := t.coords(t.grid, t.at, side.Index, nil)
			if !o.left {
				coords = t.coords(t.grid, t.at, nil, side.Index)
			}
			value := t.At(slices.Concat(t.axes, ranges), append(coords, t.Unflatten(depths[c].Index, ir.Extents(ranges))...)).Apply(o.expr)
			if o.expr.Op != ir.OpLoad || !o.expr.UsesAny(t.Reduction.Bound) {
				value = t.Select(depths[c].Valid, value, t.Zero(value.Type))
			}
			exprs = append(exprs, value)
		}
	}
	for i, value := range t.EvalAll(exprs) {
		exprs[i] = value.X
	}
	return exprs
}

// stage stores what the invocation has fetched in a slab.
func (t *tiled) stage(o *operand, slab *ir.Expr) {
	var writes []lower.Write
	for i, cell := range o.fetched {
		line, run := t.share(o, i/lower.Vector)
		depth, side := line, t.Plus(t.Times(run, lower.Vector), i%lower.Vector)
		if o.alongDepth {
			depth, side = side, depth
		}
		writes = append(writes, lower.Write{Index: t.Add(t.Times(t.Add(slab, depth), o.pitch()), side), Value: cell.Value, If: t.Bool(true)})
	}
	t.Store(o.slabs, writes)
}

// multiply combines every row with every column at each point of a slab.
func (t *tiled) multiply(operands []*operand, slab, step, y, x *ir.Expr) {
	op, images := t.Reduction.Reduction.Combiner(), map[*ir.Expr]*ir.Expr{}
	var holes []*ir.Var
	for _, o := range operands {
		holes = append(holes, t.NewVar("operand", o.expr.Type))
		images[o.expr] = t.Var(holes[len(holes)-1])
	}
	body := t.Replacer(images).Rewrite(t.Body)
	for k := range t.slab() {
		values, valid := make([][]*ir.Expr, len(operands)), t.Bool(true)
		for i, o := range operands {
			lane := x
			if o.left {
				lane = y
			}
			for run := range o.side / tileBlock {
				values[i] = append(values[i], t.Read(o.slabs, t.Add(t.Times(t.Plus(slab, k), o.pitch()), t.offset(lane, run*lower.Vector)), lower.Vector)...)
			}
		}
		if !t.Bilinear {
			valid = t.Less(t.Plus(t.Times(step, t.slab()), k), t.depth)
		}
		for r, line := range t.sums {
			for c, sum := range line {
				fills := make([]*ir.Expr, len(operands))
				for i, o := range operands {
					if o.left {
						fills[i] = values[i][r]
					} else {
						fills[i] = values[i][c]
					}
				}
				sum.Value = t.Select(valid, t.Apply(op, t.Eval(t.Subst(holes, fills).Apply(body)).X, sum.Value), sum.Value)
			}
		}
		// Naming each step keeps the products of one point together, and its operands short-lived.
		for _, sum := range slices.Concat(t.sums...) {
			sum.Value = t.Name("sum", lower.Value{X: sum.Value})
		}
	}
}
