package goloops

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/back/lower"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// A transformer does a pass of an FFT on some neighbouring lines, which lie interleaved in scratch. Its stages are those of
// Stockham's algorithm by decimation in frequency, so each inner loop steps through memory with one set of twiddles.
type transformer struct {
	*phase
	node *flow.Node
	// Each stage reads one of buffers and writes the other.
	buffers  [2]complexes
	twiddles complexes
	// lineTwiddles has the part of each element's rotation between passes that is the same in every run of lines.
	lineTwiddles complexes
}

// complexes is an array of real parts and one of imaginary parts.
type complexes struct{ re, im *kir.Memory }

func (t *transformer) newComplexes(name string, length int) complexes {
	// Lengths are often powers of two. Without a gap, a butterfly's operands in all the arrays would share one set of the cache.
	const gap = 32
	part := func(suffix string) *kir.Memory {
		return t.scratch(name+suffix, t.node.Value.Type, t.Int(int64(length+gap)))
	}
	return complexes{part(" re"), part(" im")}
}

func (t *transformer) get(from complexes, i *ir.Expr) lower.Complex {
	return lower.Complex{Re: t.Get(from.re, i), Im: t.Get(from.im, i)}
}

func (t *transformer) put(to complexes, i *ir.Expr, x lower.Complex) {
	t.Put(to.re, i, x.Re)
	t.Put(to.im, i, x.Im)
}

func (t *transformer) upto(name string, n int, body func(*ir.Expr)) {
	t.For(name, t.Upto(t.Int(int64(n))), body)
}

// newTransformer fills the tables of twiddles, which all the items of a call share.
func (p *phase) newTransformer(n *flow.Node) *transformer {
	t, length := &transformer{phase: p, node: n}, n.Row.Radix
	t.buffers = [2]complexes{t.newComplexes("x", length*p.Lines), t.newComplexes("y", length*p.Lines)}
	if len(p.Radixes) > 1 {
		t.twiddles = t.newComplexes("twiddles", length)
		t.upto("k", length, func(k *ir.Expr) { t.put(t.twiddles, k, t.Twiddle(n.Value.Type, k, length)) })
	}
	if n.Row.Done > 1 {
		t.lineTwiddles = t.newComplexes("line twiddles", length*p.Lines)
		t.upto("j", length, func(j *ir.Expr) {
			t.upto("line", p.Lines, func(line *ir.Expr) {
				t.put(t.lineTwiddles, t.place(j, line), t.Twiddle(n.Value.Type, t.Mul(j, line), n.Row.Done*length))
			})
		})
	}
	return t
}

// visit transforms the block'th run of lines in a row.
func (t *transformer) visit(batch []*ir.Expr, block *ir.Expr) {
	first, from, to := t.Times(block, t.Lines), t.buffers[0], t.buffers[1]
	t.gather(batch, first, from)
	left := t.node.Row.Radix
	for _, radix := range t.Radixes {
		t.stage(from, to, left, radix)
		from, to, left = to, from, left/radix
	}
	t.deliver(batch, first, from)
}

// place returns where element j of a line is in scratch.
func (t *transformer) place(j, line *ir.Expr) *ir.Expr { return t.Add(t.Times(j, t.Lines), line) }

// gather reads the lines from first on. After the first pass it rotates them, by the twiddle of first and then by that of the line.
func (t *transformer) gather(batch []*ir.Expr, first *ir.Expr, to complexes) {
	row := t.node.Row
	perRow := t.Greatest(row.Along().Hi) / row.Radix
	t.upto("j", row.Radix, func(j *ir.Expr) {
		var w lower.Complex
		if row.Done > 1 {
			w = t.Twiddle(t.node.Value.Type, t.Mul(j, t.Rest(first, t.Int(int64(row.Done)))), row.Done*row.Radix)
			w = lower.Complex{Re: t.Name("w re", lower.Value{X: w.Re}), Im: t.Name("w im", lower.Value{X: w.Im})}
		}
		t.upto("line", t.Lines, func(line *ir.Expr) {
			at := lower.Point{Index: t.Add(t.Add(first, line), t.Times(j, perRow)), Valid: t.Bool(true)}
			values, fault := t.WholeRow(t.node, batch).Operands(t.node.Value, at)
			t.note(fault, t.Bool(true))
			x := lower.ComplexOf(values[0])
			if row.Done > 1 {
				x = t.Rotate(x, t.Rotate(w, t.get(t.lineTwiddles, t.place(j, line))))
			}
			t.put(to, t.place(j, line), x)
		})
	})
}

// deliver emits the lines from first on, in the order of their positions.
func (t *transformer) deliver(batch []*ir.Expr, first *ir.Expr, from complexes) {
	row := t.node.Row
	emit := func(j, line, position *ir.Expr) {
		x := t.get(from, t.place(j, line))
		t.emitResults(append(slices.Clip(batch), position), []*ir.Expr{x.Re, x.Im})
	}
	if row.Done == 1 {
		t.upto("line", t.Lines, func(line *ir.Expr) {
			t.upto("j", row.Radix, func(j *ir.Expr) { emit(j, line, t.Add(t.Times(t.Add(first, line), row.Radix), j)) })
		})
		return
	}
	done := t.Int(int64(row.Done))
	start := t.Name("start", lower.Value{X: t.Add(t.Times(t.Quo(first, done), row.Done*row.Radix), t.Rest(first, done))})
	t.upto("j", row.Radix, func(j *ir.Expr) {
		t.upto("line", t.Lines, func(line *ir.Expr) { emit(j, line, t.Add(t.Add(start, t.Mul(j, done)), line)) })
	})
}

// stage turns each of the interleaved transforms of a length into radix shorter ones.
func (t *transformer) stage(from, to complexes, length, radix int) {
	step := t.node.Row.Radix / length
	stride, rest := step*t.Lines, length/radix
	t.upto("p", rest, func(p *ir.Expr) {
		w := make([]lower.Complex, radix)
		for k := 1; k < radix && rest > 1; k++ {
			w[k] = t.get(t.twiddles, t.Times(p, k*step))
		}
		t.upto("q", stride, func(q *ir.Expr) {
			x := make([]lower.Complex, radix)
			for j := range x {
				x[j] = t.get(from, t.Add(q, t.Times(t.Plus(p, j*rest), stride)))
			}
			for k, y := range t.DFT(x) {
				if w[k].Re != nil {
					y = t.Rotate(y, w[k])
				}
				t.put(to, t.Add(q, t.Times(t.Plus(t.Times(p, radix), k), stride)), y)
			}
		})
	})
}
