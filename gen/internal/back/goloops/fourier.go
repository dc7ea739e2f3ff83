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
}

// complexes is an array of real parts and one of imaginary parts.
type complexes struct{ re, im *kir.Memory }

func (t *transformer) newComplexes(name string, length int) complexes {
	part := func(suffix string) *kir.Memory {
		return t.scratch(name+suffix, t.node.Value.Type, t.Int(int64(length)))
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

// newTransformer fills the table of twiddles, which all the items of a call share.
func (p *phase) newTransformer(n *flow.Node) *transformer {
	t, length := &transformer{phase: p, node: n}, n.Row.Radix
	t.buffers = [2]complexes{t.newComplexes("x", length*p.Lines), t.newComplexes("y", length*p.Lines)}
	if len(p.Radixes) > 1 {
		t.twiddles = t.newComplexes("twiddles", length)
		t.upto("k", length, func(k *ir.Expr) { t.put(t.twiddles, k, t.Twiddle(n.Value.Type, k, length)) })
	}
	return t
}

// visit transforms the block'th run of lines in a row.
func (t *transformer) visit(batch []*ir.Expr, block *ir.Expr) {
	row, from, to := t.node.Row, t.buffers[0], t.buffers[1]
	done, perRow := t.Int(int64(row.Done)), t.Greatest(row.Along().Hi)/row.Radix
	each := func(body func(j, q, place *ir.Expr)) {
		t.upto("j", row.Radix, func(j *ir.Expr) {
			t.upto("line", t.Lines, func(line *ir.Expr) { body(j, t.Add(t.Times(block, t.Lines), line), t.Add(t.Times(j, t.Lines), line)) })
		})
	}
	each(func(j, q, place *ir.Expr) {
		at := lower.Point{Index: t.Add(q, t.Times(j, perRow)), Valid: t.Bool(true)}
		values, fault := t.WholeRow(t.node, batch).Operands(t.node.Value, at)
		t.note(fault, t.Bool(true))
		x := lower.ComplexOf(values[0])
		if row.Done > 1 {
			x = t.Rotate(x, t.Twiddle(x.Re.Type, t.Mul(j, t.Rest(q, done)), row.Done*row.Radix))
		}
		t.put(from, place, x)
	})
	left := row.Radix
	for _, radix := range t.Radixes {
		t.stage(from, to, left, radix)
		from, to, left = to, from, left/radix
	}
	each(func(j, q, place *ir.Expr) {
		x, position := t.get(from, place), t.Add(t.Add(t.Times(t.Quo(q, done), row.Done*row.Radix), t.Rest(q, done)), t.Mul(j, done))
		t.emitResults(append(slices.Clip(batch), position), []*ir.Expr{x.Re, x.Im})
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
