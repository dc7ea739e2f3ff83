package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// Each invocation along a side of a tile takes one run in each block of that side.
	tileLanes       = schedule.TileLanes
	tileBlock       = tileLanes * target.Vector
	tileInvocations = tileLanes * tileLanes
)

// A tiled contraction is one reduction over a workgroup's tile.
type tiled struct {
	*nestEmitter
	analysis.Contraction
	grid
	Slab, BlockTerms int
	// depth is the number of points in the reduction.
	depth *ir.Expr
	// sums has the invocation's results, row by row, and only constants subscript it.
	// With any array in the kernel, NVIDIA's driver 580 runs large tiles a sixth slower.
	sums *kir.Memory
	// at is the tile's batch coordinates.
	at []*ir.Expr
	// row and col are its first, and y and x the invocation's lanes down and across it.
	row, col, y, x *ir.Expr
	// some has the points of the reduction that some of its results take, and all those that all do.
	some, all interval
	// pool, if set, has room from pooled on for the slabs of all operands, one after another.
	pool   *kir.Memory
	pooled int
}

// An operand is an expression that passes through shared memory: two slabs of depth by side, so that one fills while the other is read.
type operand struct {
	expr *ir.Expr
	left bool
	// side is the tile's height for a left operand, else its width.
	side int
	// alongDepth says that neighbours in memory are neighbours in the reduction.
	alongDepth bool
	// width is the length of the runs in which it is fetched.
	width int
	slabs *kir.Memory
	// first is where its slabs start there.
	first   int
	fetched []*lower.Cell
}

// contraction gives a workgroup a tile of results, of which each invocation keeps blocks of 4 by 4 in registers.
func (p *nestEmitter) contraction(shape schedule.Contraction) tiling {
	high, wide := shape.High, shape.Wide
	all, g := p.takeContractions(high*tileBlock, wide*tileBlock)
	down, across, count := p.gridTiles(g)
	return tiling{count, func(tile *ir.Expr) {
		batch, row, col := p.locate(g, tile, down, across)
		// A subgroup of 32 covers 4 by 8 lanes, so that it reads few distinct vectors from each slab.
		at := p.Unflatten(p.invocation, []*ir.Expr{p.Int(4), p.Int(2), p.Int(4), p.Int(8)})
		y := p.Ranged("y", p.Add(p.Times(at[0], 4), at[2]), p.Int(0), p.Int(tileLanes), p.Bool(true))
		x := p.Ranged("x", p.Add(p.Times(at[1], 8), at[3]), p.Int(0), p.Int(tileLanes), p.Bool(true))
		var done []*tiled
		for _, c := range all {
			t := p.newTiled(c, g, shape, batch)
			t.accumulate(row, col, y, x)
			done = append(done, t)
		}
		for r := range high * target.Vector {
			i, inside := p.Below("i", p.Add(row, p.offset(y, r)), p.Product(ir.Extents(g.rows)...))
			var instances []instance
			for run := range wide {
				first := p.Add(p.Quo(col, p.Int(target.Vector)), p.Plus(x, run*tileLanes))
				for c, point := range p.run4("j", first, p.Product(ir.Extents(g.cols)...)) {
					s := instance{coords: p.coords(g, batch, i, point.Index), valid: p.And(inside, point.Valid)}
					for _, t := range done {
						s.fills = append(s.fills, p.Get(t.sums, t.cell(r, run*target.Vector+c)))
					}
					instances = append(instances, s)
				}
			}
			p.emit(p.members, p.axes, instances)
		}
	}}
}

func (p *nestEmitter) newTiled(c analysis.Contraction, g grid, shape schedule.Contraction, batch []*ir.Expr) *tiled {
	t := &tiled{nestEmitter: p, Contraction: c, grid: g, Slab: shape.Slab, BlockTerms: shape.BlockTerms, depth: p.Points(c.Reduction.Ranges()), at: batch}
	t.some, t.all = interval{p.Int(0), t.depth}, interval{p.Int(0), t.depth}
	return t
}

func (t *tiled) hasWindow() bool { return len(t.Window.Moving) > 0 }

// offset returns the offset in a tile of a lane's n'th row or column.
func (p *nestEmitter) offset(lane *ir.Expr, n int) *ir.Expr {
	return p.Plus(p.Times(lane, target.Vector), n/target.Vector*tileBlock+n%target.Vector)
}

// cell returns the place in sums of one of the invocation's results.
func (t *tiled) cell(r, c int) *ir.Expr { return t.Int(int64(r*t.width/tileLanes + c)) }

// eachCell calls visit with the place of each of those.
func (t *tiled) eachCell(visit func(cell *ir.Expr)) {
	for i := range t.height / tileLanes * t.width / tileLanes {
		visit(t.Int(int64(i)))
	}
}

// filled returns registers for the invocation's results, which all hold value.
func (t *tiled) filled(name string, value *ir.Expr) *kir.Memory {
	registers := t.Registers(name, value.Type, t.height/tileLanes*t.width/tileLanes)
	t.eachCell(func(cell *ir.Expr) { t.Put(registers, cell, value) })
	return registers
}

// pitch is the length of a slab's rows. The spare run spreads a column over the banks.
func (o *operand) pitch() int { return o.side + target.Vector }

// slabsLength returns the number of elements in both slabs of an operand.
func slabsLength(depth, side int) int { return 2 * depth * (&operand{side: side}).pitch() }

func (t *tiled) accumulate(row, col, y, x *ir.Expr) {
	t.row, t.col, t.y, t.x = row, col, y, x
	// Each pass takes both slabs, so that their addresses are constants.
	size := t.Int(int64(2 * t.Slab))
	skipped, passes := t.Int(0), t.CeilQuo(t.depth, size)
	steps := t.Times(passes, 2)
	if t.hasWindow() {
		rows, cols := t.Product(ir.Extents(t.grid.rows)...), t.Product(ir.Extents(t.grid.cols)...)
		last := t.coords(t.grid, t.at, t.lastOf(row, t.Int(int64(t.height)), rows), t.lastOf(col, t.Int(int64(t.width)), cols))
		t.some, t.all = t.reach(t.Window, t.depth, t.axes, t.coords(t.grid, t.at, row, col), last)
		skipped = t.Counted(t.Quo(t.some.lo, size), t.Greatest(passes))
		passes = t.Counted(t.Sub(t.CeilQuo(t.some.hi, size), skipped), t.Greatest(passes))
	}
	var operands []*operand
	for i, e := range slices.Concat(t.Left, t.Right) {
		operands = append(operands, t.newOperand(e, i < len(t.Left), t.Times(skipped, 2)))
	}
	t.sums = t.filled("sum", t.CombinerOf(t.Reduction).Identity)
	t.forPasses(passes, func(pass *ir.Expr) {
		for half := range 2 {
			step, slab := t.Plus(t.Times(t.Add(skipped, pass), 2), half), t.Int(int64(half*t.Slab))
			next := t.Ranged("next", t.Min(t.Plus(step, 1), t.Plus(steps, -1)), t.Int(0), steps, t.Bool(true))
			t.advance(operands, slab, next)
			t.multiply(operands, slab, step)
		}
	})
	for _, o := range operands {
		t.Drop(o.fetched...)
	}
	if t.groups != t.count || t.pool != nil {
		t.Barrier()
	}
}

// newOperand gives an operand its slabs, and fetches the step'th.
func (t *tiled) newOperand(e *ir.Expr, left bool, step *ir.Expr) *operand {
	o := &operand{expr: e, left: left, side: t.width, width: target.Vector}
	if left {
		o.side = t.height
	}
	if length := slabsLength(t.Slab, o.side); t.pool != nil {
		o.slabs, o.first, t.pooled = t.pool, t.pooled, t.pooled+length
	} else {
		o.slabs = t.Shared("slabs", e.Type, t.Int(int64(length)))
	}
	o.alongDepth = e.Has&ir.HasLoad != 0 && !analysis.RunsAlong(e, slices.Concat(t.Rows, t.Cols))
	if o.alongDepth && !t.MultipleOf(t.depth, target.Vector) {
		// Without wide loads, it is neighbouring invocations that should read neighbours.
		o.width = 1
	}
	for _, value := range t.fetch(o, step) {
		o.fetched = append(o.fetched, t.Cell("fetched", value))
	}
	return o
}

// advance puts what has been fetched in a slab for all to read, and fetches the next'th.
func (t *tiled) advance(operands []*operand, slab, next *ir.Expr) {
	// Ahead of the barrier, the driver cannot put the fetch off until it is needed.
	for _, o := range operands {
		t.storeSlab(o, slab)
		for i, value := range t.fetch(o, next) {
			o.fetched[i].Value = value
		}
	}
	t.Barrier()
}

// forPasses emits the loop over the reduction. A long f32 sum goes in blocks, whose totals double its registers.
func (t *tiled) forPasses(passes *ir.Expr, body func(pass *ir.Expr)) {
	if t.Reduction.Reduction != ir.Sum || t.Reduction.Type != plan.F32 || t.Target.Most(t.depth) <= t.BlockTerms {
		t.For("pass", t.Upto(passes), body)
		return
	}
	totals := t.filled("blocks", t.Zero(plan.F32))
	t.ForBlocks(passes, t.BlockTerms/(2*t.Slab), body, func() {
		t.eachCell(func(cell *ir.Expr) {
			total, lost := t.AddBlock(t.Get(totals, cell), t.Get(t.sums, cell))
			t.Put(totals, cell, total)
			t.Put(t.sums, cell, lost)
		})
	})
	t.eachCell(func(cell *ir.Expr) { t.Put(t.sums, cell, t.Add(t.Get(totals, cell), t.Get(t.sums, cell))) })
}

// share returns the place in a slab of the n'th run that the invocation fetches: its line, and which run of that line.
func (t *tiled) share(o *operand, n int) (line, run *ir.Expr) {
	runs := o.side / o.width
	if o.alongDepth {
		runs = t.Slab / o.width
	}
	flat := t.Plus(t.invocation, n*tileInvocations)
	return t.Quo(flat, t.Int(int64(runs))), t.Rest(flat, t.Int(int64(runs)))
}

// fetch evaluates the invocation's share of an operand in the step'th slab. Points past the end give 0.
func (t *tiled) fetch(o *operand, step *ir.Expr) []*ir.Expr {
	first, group := t.row, t.grid.rows
	if !o.left {
		first, group = t.col, t.grid.cols
	}
	extent, ranges := t.Product(ir.Extents(group)...), t.Reduction.Ranges()
	var exprs []*ir.Expr
	for n := range t.Slab * o.side / o.width / tileInvocations {
		line, run := t.share(o, n)
		sides, depths := make([]lower.Point, target.Vector), make([]lower.Point, target.Vector)
		if o.width == 1 {
			sides, depths = sides[:1], depths[:1]
			sides[0].Index, sides[0].Valid = t.Below("i", t.Add(first, line), extent)
			depths[0].Index, depths[0].Valid = t.Below("k", t.Add(t.Times(step, t.Slab), run), t.depth)
		} else if o.alongDepth {
			sides[0].Index, sides[0].Valid = t.Below("i", t.Add(first, line), extent)
			sides, depths = slices.Repeat(sides[:1], target.Vector), t.run4("k", t.Add(t.Times(step, t.Slab/target.Vector), run), t.depth)
		} else {
			depths[0].Index, depths[0].Valid = t.Below("k", t.Add(t.Times(step, t.Slab), line), t.depth)
			sides, depths = t.run4("i", t.Add(t.Quo(first, t.Int(target.Vector)), run), extent), slices.Repeat(depths[:1], target.Vector)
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

// storeSlab stores what the invocation has fetched in a slab.
func (t *tiled) storeSlab(o *operand, slab *ir.Expr) {
	var writes []lower.Write
	for i, cell := range o.fetched {
		line, run := t.share(o, i/o.width)
		depth, side := line, t.Plus(t.Times(run, o.width), i%o.width)
		if o.alongDepth {
			depth, side = side, depth
		}
		writes = append(writes, lower.Write{Index: t.Plus(t.Add(t.Times(t.Add(slab, depth), o.pitch()), side), o.first), Value: cell.Value, If: t.Bool(true)})
	}
	t.Store(o.slabs, writes)
}

// line reads an operand for the invocation's rows or columns, at a depth in its slabs.
func (t *tiled) line(o *operand, depth *ir.Expr) (values []*ir.Expr) {
	lane := t.x
	if o.left {
		lane = t.y
	}
	for n := 0; n < o.side/tileLanes; n += target.Vector {
		at := t.Add(t.Times(depth, o.pitch()), t.offset(lane, n))
		values = append(values, t.Read(o.slabs, t.Plus(at, o.first), target.Vector)...)
	}
	return values
}

// multiply combines every row with every column at each point of a slab.
func (t *tiled) multiply(operands []*operand, slab, step *ir.Expr) {
	first, size := t.Times(step, t.Slab), t.Int(int64(t.Slab))
	point := func(k, cond *ir.Expr) {
		lines := map[*operand][]*ir.Expr{}
		for _, o := range operands {
			lines[o] = t.line(o, t.Add(slab, k))
		}
		for r := range t.height / tileLanes {
			for c := range t.width / tileLanes {
				coords := t.coords(t.grid, t.at, t.Add(t.row, t.offset(t.y, r)), t.Add(t.col, t.offset(t.x, c)))
				at := t.Subst(append(ir.Indexes(t.axes), t.Reduction.Bound[0]), append(coords, t.Add(first, k)))
				t.addTerm(lines, r, c, at.Apply(cond))
			}
		}
	}
	whole := t.Bool(true)
	if t.hasWindow() || !t.Bilinear && !t.MultipleOf(t.depth, 2*t.Slab) {
		whole = t.And(t.Not(t.Less(first, t.all.lo)), t.Not(t.Less(t.Sub(t.all.hi, first), size)))
	}
	// Few slabs are cut by an end of the range or of the window, so small code serves for those.
	t.IfElse(whole, func() {
		t.For("k", lower.Span{Lo: t.Int(0), Hi: size, Step: t.Int(1), Unroll: kir.ByCalls}, func(k *ir.Expr) { point(k, t.Bool(true)) })
	}, func() {
		left := t.Counted(t.Between(t.Sub(t.some.hi, first), 0, t.Slab), t.Slab)
		t.For("k", t.Upto(left), func(k *ir.Expr) { point(k, t.And(t.Window.Moving...)) })
	})
}

// addTerm takes one of each operand's values into one of the invocation's results.
func (t *tiled) addTerm(lines map[*operand][]*ir.Expr, r, c int, valid *ir.Expr) {
	images := map[*ir.Expr]*ir.Expr{}
	for o, line := range lines {
		if o.left {
			images[o.expr] = line[r]
		} else {
			images[o.expr] = line[c]
		}
	}
	cell := t.cell(r, c)
	term, sum := t.Eval(t.Replacer(images).Rewrite(t.Body)).X, t.Get(t.sums, cell)
	t.Put(t.sums, cell, t.Select(valid, t.Join(t.CombinerOf(t.Reduction), term, sum), sum))
}
