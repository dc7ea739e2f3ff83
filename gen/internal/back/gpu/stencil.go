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

// bandCells is the rows of all fields that an invocation holds, each a run wide.
const bandCells = 12

// A neighbour is a field's element at an offset from a cell.
type neighbour struct{ field, down, right int }

// A band is a subgroup's rows of a tile, in registers. Left and right neighbours come by shuffle, the rows
// above and below through shared memory. Each pass spoils one more radius at the tile's rim, so only its core is stored.
type band struct {
	*part
	*fuse.Stencil
	height      int
	lanes, lane *ir.Expr
	// index is the band's place in the tile.
	index *ir.Expr
	edges *kir.Memory
	// updates has each field's next value, in terms of one hole for each of reads.
	updates []*ir.Expr
	reads   []neighbour
	// cells is indexed by field, then by row*Vector + column.
	cells [][]*lower.Cell
}

// stencil runs several passes of a loop on one tile.
func (p *part) stencil() tiling {
	b := &band{part: p, Stencil: p.nest.Stencil, lanes: p.Constant("subgroup", p.Host(plan.OpSubgroupSize))}
	b.height = bandCells / len(b.Fields)
	if flow.Size(p.exprs()...) > 100 {
		b.height = max(b.height*2/3, lower.Vector)
	}
	b.edges = p.Shared("edges", plan.U32, p.Times(p.size, 2*b.Radius*len(b.Fields)*lower.Vector))
	b.findReads()
	const halo = fuse.StencilHalo
	height, width := p.axes[0].Hi, p.axes[1].Hi
	rows := b.height * fuse.StencilBands
	coreRuns := p.Constant("core", p.Plus(b.lanes, -2*halo/lower.Vector))
	across := p.CeilQuo(width, p.Times(coreRuns, lower.Vector))
	return tiling{p.Mul(p.CeilQuo(height, p.Int(int64(rows-2*halo))), across), func(tile *ir.Expr) {
		b.lane, b.index = p.Rest(p.invocation, b.lanes), p.Within("band", p.Quo(p.invocation, b.lanes), p.Int(0), p.Int(fuse.StencilBands), p.Bool(true))
		top, left := p.Plus(p.Times(p.Quo(tile, across), rows-2*halo), -halo), p.Plus(p.Mul(p.Rest(tile, across), coreRuns), -halo/lower.Vector)
		row, run := p.Add(top, p.Times(b.index, b.height)), p.Add(left, b.lane)
		// Away from the edges of the plane, every test of a boundary folds.
		lastRow, lastRun := p.Plus(height, -lower.Vector), p.Plus(p.Quo(width, p.Int(lower.Vector)), -1)
		inner := p.And(p.Less(p.Int(lower.Vector-1), top), p.Less(p.Plus(top, rows-1), lastRow), p.Less(p.Int(0), left), p.Less(p.Plus(p.Add(left, b.lanes), -1), lastRun))
		p.IfElse(inner, func() {
			row := p.Within("row", row, p.Int(lower.Vector), p.Plus(lastRow, 1-b.height), p.Bool(true))
			var rows []lower.Point
			for r := range b.height {
				rows = append(rows, lower.Point{Index: p.Plus(row, r), Valid: p.Bool(true)})
			}
			b.visit(rows, p.Run(p.Within("run", run, p.Int(1), lastRun, p.Bool(true)), p.Bool(true), lower.Vector))
		}, func() {
			var rows, cols []lower.Point
			for r := range b.height {
				rows = append(rows, b.place("row", p.Plus(row, r), height, b.Wraps[0]))
			}
			if p.MultipleOf(width, lower.Vector) {
				placed := b.place("run", run, p.Quo(width, p.Int(lower.Vector)), b.Wraps[1])
				cols = p.Run(placed.Index, placed.Valid, lower.Vector)
			}
			for c := len(cols); c < lower.Vector; c++ {
				cols = append(cols, b.place("col", p.Plus(p.Times(run, lower.Vector), c), width, b.Wraps[1]))
			}
			b.visit(rows, cols)
		})
	}}
}

// place returns the coordinate of a position that may be outside the plane, and whether it is inside.
func (b *band) place(name string, position, extent *ir.Expr, wraps bool) lower.Point {
	inside := b.Inside(position, extent)
	if wraps {
		return lower.Point{Index: b.Within(name, b.Apply(ir.OpMod, position, extent), b.Int(0), extent, b.Bool(true)), Valid: inside}
	}
	return lower.Point{Index: b.Within(name, position, b.Int(0), extent, inside), Valid: inside}
}

// findReads replaces the loads of fields with holes. A clamped or mirrored one chooses among the neighbours that it can reach.
func (b *band) findReads() {
	hole := func(n neighbour) *ir.Expr {
		at := slices.Index(b.reads, n)
		if at < 0 {
			at, b.reads, b.holes = len(b.reads), append(b.reads, n), append(b.holes, b.NewVar("cell", b.Fields[n.field].Type.Value()))
		}
		return b.Var(b.holes[at])
	}
	along := func(sub *ir.Expr, axis ir.Range, read func(offset int) *ir.Expr) *ir.Expr {
		offset, edge, _ := fuse.Neighbour(b.Target.Spec, sub, axis)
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
			return along(load.Args[1], b.axes[1], func(right int) *ir.Expr { return hole(neighbour{field, down, right}) })
		})
	})
	for _, member := range b.members {
		b.updates = append(b.updates, replace.Rewrite(member.Value))
	}
}

// visit loads the band's cells, runs the passes, and stores those in the tile's core.
func (b *band) visit(rows, cols []lower.Point) {
	b.cells = make([][]*lower.Cell, len(b.Fields))
	for f, field := range b.Fields {
		for _, row := range rows {
			for _, col := range cols {
				b.cells[f] = append(b.cells[f], b.Cell(field.Name, b.Eval(b.Load(field, row.Index, col.Index)).X))
			}
		}
	}
	b.For("pass", lower.Span{Lo: b.Int(0), Hi: b.Stencil.Passes, Step: b.Int(1), Most: fuse.StencilHalo}, func(*ir.Expr) { b.pass(rows, cols) })
	b.Drop(slices.Concat(b.cells...)...)
	const halo = fuse.StencilHalo
	core := func(position, extent *ir.Expr, rim int) *ir.Expr {
		return b.Inside(b.Plus(position, -rim), b.Plus(extent, -2*rim))
	}
	b.If(core(b.lane, b.lanes, halo/lower.Vector), func() {
		for f, member := range b.members {
			var writes []lower.Write
			for r, row := range rows {
				kept := b.And(core(b.Plus(b.Times(b.index, b.height), r), b.Int(int64(b.height*fuse.StencilBands)), halo), row.Valid)
				for c, col := range cols {
					index := b.Address(member.Out, []*ir.Expr{row.Index, col.Index})
					writes = append(writes, lower.Write{Index: index, Value: b.cells[f][r*lower.Vector+c].Value, If: b.And(kept, col.Valid)})
				}
			}
			b.Store(b.Memory(member.Out, true), writes)
		}
	})
}

// edge returns where a band keeps the n'th of a field's edge rows: first those at its top, then those at its bottom.
func (b *band) edge(field, n int, index *ir.Expr) *ir.Expr {
	invocation := b.Add(b.Mul(index, b.lanes), b.lane)
	return b.Times(b.Add(b.Times(b.size, field*2*b.Radius+n), invocation), lower.Vector)
}

func (b *band) pass(rows, cols []lower.Point) {
	known := map[neighbour]*ir.Expr{}
	for f, cells := range b.cells {
		for i, cell := range cells {
			known[neighbour{f, i / lower.Vector, i % lower.Vector}] = cell.Value
		}
		for n := range 2 * b.Radius {
			var writes []lower.Write
			for c := range lower.Vector {
				value := known[neighbour{f, n + n/b.Radius*(b.height-2*b.Radius), c}]
				writes = append(writes, lower.Write{Index: b.Plus(b.edge(f, n, b.index), c), Value: b.Bitcast(plan.U32, value), If: b.Bool(true)})
			}
			b.Store(b.edges, writes)
		}
	}
	b.Barrier()
	for f := range b.cells {
		for n := range 2 * b.Radius {
			// The top rows of the band below follow this band's, and the bottom rows of the one above precede them.
			other, row := b.Rest(b.Plus(b.index, 1), b.Int(fuse.StencilBands)), b.height+n
			if n >= b.Radius {
				other, row = b.Rest(b.Plus(b.index, fuse.StencilBands-1), b.Int(fuse.StencilBands)), n-2*b.Radius
			}
			for c, value := range b.Read(b.edges, b.edge(f, n, other), lower.Vector) {
				known[neighbour{f, row, c}] = b.Bitcast(b.Fields[f].Type.Value(), value)
			}
		}
	}
	b.Barrier()
	for r, row := range rows {
		for c, col := range cols {
			fills := []*ir.Expr{row.Index, col.Index}
			for _, n := range b.reads {
				fills = append(fills, b.value(known, neighbour{n.field, r + n.down, c + n.right}))
			}
			at := b.Subst(slices.Concat(ir.Indexes(b.axes), b.holes), fills)
			for f, update := range b.updates {
				b.cells[f][r*lower.Vector+c].Value = b.Name("next", b.Eval(at.Apply(update)))
			}
		}
	}
}

// value returns an element at a place relative to the invocation's first cell.
func (b *band) value(known map[neighbour]*ir.Expr, n neighbour) *ir.Expr {
	if known[n] == nil {
		step := 1
		if n.right < 0 {
			step = -1
		}
		theirs := known[neighbour{n.field, n.down, n.right - step*lower.Vector}]
		known[n] = b.Shuffle(theirs, b.Apply(ir.OpAnd, b.Plus(b.lane, step), b.Plus(b.lanes, -1)))
	}
	return known[n]
}
