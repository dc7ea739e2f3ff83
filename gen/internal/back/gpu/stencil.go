package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/fuse"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
	"github.com/kiln/kiln/gen/internal/target"
	"github.com/kiln/kiln/runtime/plan"
)

// A neighbour is a field's element at an offset from a cell.
type neighbour struct{ field, down, right int }

// A band is a subgroup's rows of a tile, in registers. Left and right neighbours come by shuffle, the rows
// above and below through shared memory. Each pass spoils one more radius at the tile's rim, so only its core is stored.
type band struct {
	*nestEmitter
	*fuse.Stencil
	height      int
	lanes, lane *ir.Expr
	// index is the band's place in the tile.
	index *ir.Expr
	edges *kir.Memory
	// updates has each field's next value, in terms of one placeholder for each of reads.
	updates []*ir.Expr
	reads   []neighbour
	// cells has each field's rows, a run wide, with a margin of one radius all round. Next has no margin.
	cells, next []*kir.Memory
}

// stencil runs several passes of a loop on one tile.
func (p *nestEmitter) stencil(t schedule.Stencil) tiling {
	b := &band{nestEmitter: p, Stencil: p.Nest.Stencil, height: t.Height, lanes: p.Constant("subgroup", p.Host(plan.OpSubgroupSize))}
	b.edges = p.Shared("edges", plan.U32, p.Times(p.size, 2*b.Radius*len(b.Fields)*target.Vector))
	for _, field := range b.Fields {
		b.cells = append(b.cells, p.Registers(field.Name, field.Type.Value(), (b.height+2*b.Radius)*b.pitch()))
		b.next = append(b.next, p.Registers("next "+field.Name, field.Type.Value(), b.height*target.Vector))
	}
	b.findReads()
	height, width := p.axes[0].Hi, p.axes[1].Hi
	rows := b.height * b.Bands
	coreRuns := p.Constant("core", p.Plus(b.lanes, -2*b.Halo/target.Vector))
	across := p.CeilQuo(width, p.Times(coreRuns, target.Vector))
	return tiling{p.Mul(p.CeilQuo(height, p.Int(int64(rows-2*b.Halo))), across), func(tile *ir.Expr) {
		b.lane, b.index = p.Rest(p.invocation, b.lanes), p.Ranged("band", p.Quo(p.invocation, b.lanes), p.Int(0), p.Int(int64(b.Bands)), p.Bool(true))
		top, left := p.Plus(p.Times(p.Quo(tile, across), rows-2*b.Halo), -b.Halo), p.Plus(p.Mul(p.Rest(tile, across), coreRuns), -b.Halo/target.Vector)
		row, run := p.Add(top, p.Times(b.index, b.height)), p.Add(left, b.lane)
		// Away from the edges of the plane, every test of a boundary folds.
		lastRow, lastRun := p.Plus(height, -target.Vector), p.Plus(p.Quo(width, p.Int(target.Vector)), -1)
		inner := p.And(p.Less(p.Int(target.Vector-1), top), p.Less(p.Plus(top, rows-1), lastRow), p.Less(p.Int(0), left), p.Less(p.Plus(p.Add(left, b.lanes), -1), lastRun))
		p.IfElse(inner, func() {
			row := p.Ranged("row", row, p.Int(target.Vector), p.Plus(lastRow, 1-b.height), p.Bool(true))
			cols := p.Run(p.Ranged("run", run, p.Int(1), lastRun, p.Bool(true)), p.Bool(true), target.Vector)
			b.visit(func(r *ir.Expr) lower.Point { return lower.Point{Index: p.Add(row, r), Valid: p.Bool(true)} }, cols)
		}, func() {
			var cols []lower.Point
			if p.MultipleOf(width, target.Vector) {
				placed := b.place("run", run, p.Quo(width, p.Int(target.Vector)), b.Wraps[1])
				cols = p.Run(placed.Index, placed.Valid, target.Vector)
			}
			for c := len(cols); c < target.Vector; c++ {
				cols = append(cols, b.place("col", p.Plus(p.Times(run, target.Vector), c), width, b.Wraps[1]))
			}
			b.visit(func(r *ir.Expr) lower.Point { return b.place("row", p.Add(row, r), height, b.Wraps[0]) }, cols)
		})
	}}
}

func (b *band) pitch() int { return target.Vector + 2*b.Radius }

// cell returns the place in cells of a row and a column, which may be in the margin.
func (b *band) cell(row *ir.Expr, col int) *ir.Expr {
	return b.Plus(b.Times(row, b.pitch()), b.Radius*b.pitch()+b.Radius+col)
}

// place returns the coordinate of a position that may be outside the plane, and whether it is inside.
func (b *band) place(name string, position, extent *ir.Expr, wraps bool) lower.Point {
	inside := b.Inside(position, extent)
	if wraps {
		return lower.Point{Index: b.Ranged(name, b.Apply(ir.OpMod, position, extent), b.Int(0), extent, b.Bool(true)), Valid: inside}
	}
	return lower.Point{Index: b.Ranged(name, position, b.Int(0), extent, inside), Valid: inside}
}

// findReads replaces the loads of fields with placeholders. A clamped or mirrored one chooses among the neighbours that it can reach.
func (b *band) findReads() {
	placeholder := func(n neighbour) *ir.Expr {
		at := slices.Index(b.reads, n)
		if at < 0 {
			at, b.reads, b.placeholders = len(b.reads), append(b.reads, n), append(b.placeholders, b.NewVar("cell", b.Fields[n.field].Type.Value()))
		}
		return b.Var(b.placeholders[at])
	}
	along := func(sub *ir.Expr, axis ir.Range, read func(offset int) *ir.Expr) *ir.Expr {
		offset, edge, _ := b.Neighbour(sub, axis)
		value, reach := read(offset), max(offset, -offset)
		for other := -reach; other <= reach && (edge == ir.OpClamp || edge == ir.OpMirror); other++ {
			if other != offset && (edge == ir.OpMirror || other*offset >= 0) {
				value = b.Select(b.Eq(sub, b.Plus(b.Var(axis.Index), other)), read(other), value)
			}
		}
		return value
	}
	replace := b.LoadRewriter(func(load *ir.Expr) *ir.Expr {
		field := slices.Index(b.Fields, load.Buffer)
		if field < 0 {
			return load
		}
		return along(load.Args[0], b.axes[0], func(down int) *ir.Expr {
			return along(load.Args[1], b.axes[1], func(right int) *ir.Expr { return placeholder(neighbour{field, down, right}) })
		})
	})
	for _, member := range b.members {
		b.updates = append(b.updates, replace.Rewrite(member.Value))
	}
}

// visit loads the band's cells, runs the passes, and stores those in the tile's core. The coordinate of its r'th row is rowAt(r).
func (b *band) visit(rowAt func(r *ir.Expr) lower.Point, cols []lower.Point) {
	b.Unrolled("r", b.height, func(r *ir.Expr) {
		row := rowAt(r)
		for f, field := range b.Fields {
			for c, col := range cols {
				b.Put(b.cells[f], b.cell(r, c), b.Eval(b.Load(field, row.Index, col.Index)).X)
			}
		}
	})
	b.For("pass", lower.Span{Lo: b.Int(0), Hi: b.Stencil.Passes, Step: b.Int(1), Most: b.Halo}, func(*ir.Expr) {
		b.exchangeRows()
		b.exchangeColumns()
		b.advance(rowAt, cols)
	})
	core := func(position, extent *ir.Expr, rim int) *ir.Expr {
		return b.Inside(b.Plus(position, -rim), b.Plus(extent, -2*rim))
	}
	b.If(core(b.lane, b.lanes, b.Halo/target.Vector), func() {
		b.Unrolled("r", b.height, func(r *ir.Expr) {
			row := rowAt(r)
			kept := b.And(core(b.Add(b.Times(b.index, b.height), r), b.Int(int64(b.height*b.Bands)), b.Halo), row.Valid)
			for f, member := range b.members {
				var writes []lower.Write
				for c, col := range cols {
					index := b.Address(member.Out, []*ir.Expr{row.Index, col.Index})
					writes = append(writes, lower.Write{Index: index, Value: b.Get(b.cells[f], b.cell(r, c)), If: b.And(kept, col.Valid)})
				}
				b.Store(b.Memory(member.Out, true), writes)
			}
		})
	})
}

// edge returns where a band keeps the n'th of a field's edge rows: first those at its top, then those at its bottom.
func (b *band) edge(field, n int, index *ir.Expr) *ir.Expr {
	invocation := b.Add(b.Mul(index, b.lanes), b.lane)
	return b.Times(b.Add(b.Times(b.size, field*2*b.Radius+n), invocation), target.Vector)
}

// exchangeRows fills the margins above and below.
func (b *band) exchangeRows() {
	for f, cells := range b.cells {
		for n := range 2 * b.Radius {
			var writes []lower.Write
			for c := range target.Vector {
				value := b.Get(cells, b.cell(b.Int(int64(n+n/b.Radius*(b.height-2*b.Radius))), c))
				writes = append(writes, lower.Write{Index: b.Plus(b.edge(f, n, b.index), c), Value: b.Bitcast(plan.U32, value), If: b.Bool(true)})
			}
			b.Store(b.edges, writes)
		}
	}
	b.Barrier()
	bands := b.Int(int64(b.Bands))
	for f, cells := range b.cells {
		for n := range 2 * b.Radius {
			// The top rows of the band below follow this band's, and the bottom rows of the one above precede them.
			other, row := b.Rest(b.Plus(b.index, 1), bands), b.height+n
			if n >= b.Radius {
				other, row = b.Rest(b.Plus(b.index, b.Bands-1), bands), n-2*b.Radius
			}
			for c, value := range b.Read(b.edges, b.edge(f, n, other), target.Vector) {
				b.Put(cells, b.cell(b.Int(int64(row)), c), b.Bitcast(cells.Type, value))
			}
		}
	}
	b.Barrier()
}

// exchangeColumns fills as much of the margins to the left and right as is read.
func (b *band) exchangeColumns() {
	for f, cells := range b.cells {
		for _, step := range []int{-1, 1} {
			reach, top, bottom := 0, b.Radius, -b.Radius
			for _, n := range b.reads {
				if n.field == f && n.right*step > 0 {
					reach, top, bottom = max(reach, n.right*step), min(top, n.down), max(bottom, n.down)
				}
			}
			if reach == 0 {
				continue
			}
			lane := b.Apply(ir.OpAnd, b.Plus(b.lane, step), b.Plus(b.lanes, -1))
			b.Unrolled("r", b.height+bottom-top, func(r *ir.Expr) {
				for distance := 1; distance <= reach; distance++ {
					col := -distance
					if step > 0 {
						col = target.Vector - 1 + distance
					}
					theirs := b.Get(cells, b.cell(b.Plus(r, top), col-step*target.Vector))
					b.Put(cells, b.cell(b.Plus(r, top), col), b.Shuffle(theirs, lane))
				}
			})
		}
	}
}

// advance gives each cell its next value.
func (b *band) advance(rowAt func(r *ir.Expr) lower.Point, cols []lower.Point) {
	b.Unrolled("r", b.height, func(r *ir.Expr) {
		row, known := rowAt(r), map[neighbour]*ir.Expr{}
		for c, col := range cols {
			fills := []*ir.Expr{row.Index, col.Index}
			for _, n := range b.reads {
				if n.right += c; known[n] == nil {
					known[n] = b.Get(b.cells[n.field], b.cell(b.Plus(r, n.down), n.right))
				}
				fills = append(fills, known[n])
			}
			at := b.Subst(slices.Concat(ir.Indexes(b.axes), b.placeholders), fills)
			for f, update := range b.updates {
				b.Put(b.next[f], b.Plus(b.Times(r, target.Vector), c), b.Eval(at.Apply(update)).X)
			}
		}
	})
	b.Unrolled("r", b.height, func(r *ir.Expr) {
		for f, cells := range b.cells {
			for c := range cols {
				b.Put(cells, b.cell(r, c), b.Get(b.next[f], b.Plus(b.Times(r, target.Vector), c)))
			}
		}
	})
}
