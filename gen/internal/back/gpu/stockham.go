package gpu

import (
	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/mid/schedule"
)

// A transformer does one pass of an FFT on a tile of lines. A step of Stockham's algorithm with a radix R, on a length N in which
// transforms of the length S are done, takes for each q below N/R the elements q + j N/R, each times exp(-2 pi i j (q % S) / (S R)),
// and puts their DFT at q / S * S R + q % S + j S. A pass is such a step over memory, whose DFT of a line is stages of such steps.
type transformer struct {
	*nestEmitter
	schedule.Stockham
	node *flow.Node
	// perRow is the number of lines in a row.
	perRow int
	// exchanged takes the real parts from one stage to the next, and then the imaginary ones.
	exchanged *kir.Memory
	tile      *ir.Expr
}

// A stage is one step within the lines. Each invocation keeps some butterflies in registers, from their operands to their results.
type stage struct {
	radix, done int
	// acrossLines gives neighbouring invocations neighbouring lines, rather than neighbouring butterflies of one.
	acrossLines bool
	each        int
	parts       [2]*kir.Memory
}

// A butterfly is the q'th of a line of the tile, if valid holds. Its registers start at first.
type butterfly struct{ line, q, valid, first *ir.Expr }

func (p *nestEmitter) stockham(s schedule.Stockham) tiling {
	t := &transformer{nestEmitter: p, Stockham: s, node: p.takeAlong()}
	row, element := t.node.Row, t.node.Value.Type
	t.perRow = p.Greatest(row.Along().Hi) / row.Radix
	stages, done, size := make([]stage, len(s.Radixes)), 1, p.Greatest(p.size)
	for i, radix := range s.Radixes {
		across := i == 0 && t.perRow > 1 || i == len(stages)-1 && row.Done > 1
		each := (s.Lines*row.Radix/radix + size - 1) / size
		stages[i] = stage{radix, done, across, each, [2]*kir.Memory{p.Registers("re", element, each*radix), p.Registers("im", element, each*radix)}}
		done *= radix
	}
	if len(stages) > 1 {
		t.exchanged = p.Shared("lines", element, p.Int(int64(s.Lines*s.Pitch)))
	}
	return tiling{p.CeilQuo(p.Times(p.Points(row.Batch()), t.perRow), p.Int(int64(s.Lines))), func(tile *ir.Expr) {
		t.tile = tile
		t.load(stages[0])
		for i, s := range stages {
			if i > 0 {
				t.exchange(stages[i-1], s)
			}
			t.butterflies(s, func(b butterfly) { t.transform(s, b) })
		}
		t.store(stages[len(stages)-1])
	}}
}

// butterflies visits the invocation's own.
func (t *transformer) butterflies(s stage, visit func(butterfly)) {
	perLine, lines := t.Int(int64(t.node.Row.Radix/s.radix)), t.Int(int64(t.Lines))
	t.UnrolledOnHardware("butterfly", s.each, func(i *ir.Expr) {
		number, valid := t.Below("butterfly", t.Add(t.Mul(i, t.size), t.invocation), t.Mul(perLine, lines))
		b := butterfly{t.Quo(number, perLine), t.Rest(number, perLine), valid, t.Times(i, s.radix)}
		if s.acrossLines {
			b.line, b.q = t.Rest(number, lines), t.Quo(number, lines)
		}
		visit(b)
	})
}

// elements visits each element of those, with its register.
func (t *transformer) elements(s stage, visit func(b butterfly, j, register *ir.Expr)) {
	t.butterflies(s, func(b butterfly) {
		t.UnrolledOnHardware("j", s.radix, func(j *ir.Expr) { visit(b, j, t.Add(b.first, j)) })
	})
}

// operandPlace and resultPlace return where the j'th of a step's elements comes from and goes to.
func (t *transformer) operandPlace(q, j *ir.Expr, length, radix int) *ir.Expr {
	return t.Add(q, t.Times(j, length/radix))
}

func (t *transformer) resultPlace(q, j *ir.Expr, done, radix int) *ir.Expr {
	step := t.Int(int64(done))
	return t.Add(t.Add(t.Times(t.Quo(q, step), done*radix), t.Rest(q, step)), t.Times(j, done))
}

// lineOf returns the row of a butterfly's line, its number in that row, and whether there is such a line.
func (t *transformer) lineOf(b butterfly) (batch []*ir.Expr, q, valid *ir.Expr) {
	extents, perRow := ir.Extents(t.node.Row.Batch()), t.Int(int64(t.perRow))
	line := t.Add(t.Times(t.tile, t.Lines), b.line)
	row, valid := t.Below("row", t.Quo(line, perRow), t.Product(extents...))
	return t.Unflatten(row, extents), t.Rest(line, perRow), t.And(b.valid, valid)
}

func (t *transformer) load(s stage) {
	row := t.node.Row
	t.elements(s, func(b butterfly, j, register *ir.Expr) {
		batch, q, valid := t.lineOf(b)
		position := t.operandPlace(q, t.operandPlace(b.q, j, row.Radix, s.radix), t.perRow*row.Radix, row.Radix)
		values, fault := t.WholeRow(t.node, batch).Operands(t.node.Value, lower.Point{Index: position, Valid: valid})
		t.Report(fault, t.Bool(true))
		for i, part := range s.parts {
			t.Put(part, register, values[0].Args[i])
		}
	})
}

// transform replaces a butterfly's operands with its results. The first stage applies the twiddles of the pass itself.
func (t *transformer) transform(s stage, b butterfly) {
	row, element := t.node.Row, t.node.Value.Type
	x := make([]lower.Complex, s.radix)
	for j := range x {
		x[j] = lower.Complex{Re: t.Get(s.parts[0], t.Plus(b.first, j)), Im: t.Get(s.parts[1], t.Plus(b.first, j))}
	}
	twiddle := func(k *ir.Expr, done int) {
		for j, w := range t.Twiddles(element, k, done*s.radix, s.radix)[1:] {
			x[j+1] = t.Rotate(x[j+1], w)
		}
	}
	if s.done > 1 {
		twiddle(t.Rest(b.q, t.Int(int64(s.done))), s.done)
	} else if row.Done > 1 {
		_, q, _ := t.lineOf(b)
		k := t.Rest(q, t.Int(int64(row.Done)))
		twiddle(k, row.Done)
		if common := t.Mul(k, b.q); !common.IsInt(0) {
			w := t.Twiddle(element, common, row.Done*row.Radix)
			for j := range x {
				x[j] = t.Rotate(x[j], w)
			}
		}
	}
	for j, y := range t.DFT(x) {
		t.Put(s.parts[0], t.Plus(b.first, j), y.Re)
		t.Put(s.parts[1], t.Plus(b.first, j), y.Im)
	}
}

func (t *transformer) exchange(from, to stage) {
	length := t.node.Row.Radix
	place := func(b butterfly, position *ir.Expr) *ir.Expr {
		if t.Pitch > length {
			position = t.Add(position, t.Quo(position, t.Int(schedule.PadEvery)))
		}
		return t.Add(t.Times(b.line, t.Pitch), position)
	}
	for i := range from.parts {
		t.elements(from, func(b butterfly, j, register *ir.Expr) {
			t.Store(t.exchanged, []lower.Write{{Index: place(b, t.resultPlace(b.q, j, from.done, from.radix)), Value: t.Get(from.parts[i], register), If: b.valid}})
		})
		t.Barrier()
		t.elements(to, func(b butterfly, j, register *ir.Expr) {
			t.Put(to.parts[i], register, t.Get(t.exchanged, t.Select(b.valid, place(b, t.operandPlace(b.q, j, length, to.radix)), t.Int(0))))
		})
		t.Barrier()
	}
}

func (t *transformer) store(s stage) {
	row := t.node.Row
	t.elements(s, func(b butterfly, j, register *ir.Expr) {
		batch, q, valid := t.lineOf(b)
		position := t.resultPlace(q, t.resultPlace(b.q, j, s.done, s.radix), row.Done, row.Radix)
		t.emit(t.members, t.axes, []instance{{append(batch, position), valid, []*ir.Expr{t.Get(s.parts[0], register), t.Get(s.parts[1], register)}}})
	})
}
