package specgen

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/half"
	"github.com/kiln/kiln/runtime/plan"
)

var quantisedTypes = []plan.Type{plan.Q8_0, plan.Q4_0, plan.Q4_K, plan.Q6_K}

// blockDigits has the bits of a value of each type, if its f16 scales are 1 or 2 in size.
var blockDigits = map[plan.Type]int{plan.Q8_0: 8, plan.Q4_0: 4, plan.Q4_K: 11, plan.Q6_K: 13}

// quantised adds an input of random blocks, whose scales are powers of two. Its values have the digits of blockDigits,
// or for q6_k as few as 6 if asked. The last axis must be a multiple of a block.
func (g *generator) quantised(typ plan.Type, axes []*dim, digits int) *buffer {
	b, fraction := g.private("w", typ, axes), g.IntN(3)
	b.holds = magnitude{math.Ldexp(1, digits-fraction), fraction}
	axes[len(axes)-1].multiple = typ.Block()
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(typ, s.shape(axes)...)
		for i := range t.Data {
			t.Data[i] = byte(r.Uint32())
		}
		for start := 0; start < len(t.Data); start += typ.Size() {
			block, scales := t.Data[start:], []int{0}
			switch typ {
			case plan.Q4_K:
				scales = []int{0, 2}
			case plan.Q6_K:
				scales = []int{208}
				for i := 192; i < 208; i++ {
					block[i] = byte(int8(block[i]) >> (blockDigits[typ] - digits))
				}
			}
			for _, at := range scales {
				scale := math.Ldexp([]float64{1, 2, -1, -2}[r.IntN(4)], -fraction)
				binary.LittleEndian.PutUint16(block[at:], uint16(half.NewF16(scale)))
			}
		}
		return t
	}
	return b
}

// blockRows has rows of whole blocks.
func blockRows(g *generator) []int {
	return []int{g.size(1, 33), pick(g, 32, 64, 96, 160, 256, 256, 512, 768)}
}

// dequantisation reads a quantised buffer in place, shifted or gathered, for other statements to fuse with.
func (g *generator) dequantisation() {
	axes := g.axes[:2]
	types := filter(quantisedTypes, func(typ plan.Type) bool { return g.sizes[axes[1]]%typ.Block() == 0 })
	if len(types) == 0 {
		g.assign()
		return
	}
	typ, s := pick(g, types[max(len(types)-3, 0):]...), g.scopeOver(axes)
	w := g.quantised(typ, axes, blockDigits[typ])
	if g.chance(30) {
		g.bound(w)
	}
	value := g.load(w, s)
	if g.chance(30) && g.sizes[axes[0]] > 0 {
		// A row of a table of embeddings.
		value = w.at(pick(g, g.gather(w, axes[0], s), g.keys(axes[:1], axes[0], 0).at(s.names()[0]).text), s.names()[1])
	}
	if g.chance(50) {
		value = g.sum(value, "+", g.leaf(plan.F32, s))
	}
	g.define(s, value)
}

// embedding is dequantisation, most often with a consumer.
func (m *model) embedding() {
	sizes := blockRows(m.generator)
	m.axes = []*dim{m.axis("", "N", sizes[0]).dim, m.axis("", "M", sizes[1]).dim}
	if m.dequantisation(); m.chance(70) {
		pick(m.generator, consumers...)(m.generator)
	}
}

// quantisedLinear is any of the matrix products, with quantised weights.
func (m *model) quantisedLinear() {
	m.weights = pick(m.generator, quantisedTypes...)
	pick(m.generator, (*model).linear, (*model).linear, (*model).linear, (*model).gatedLinear, (*model).triangularProduct)(m)
}

// blockExtents returns the rows, columns and depth of a product of at most so many terms, whose depth is whole blocks of weights.
// Its sums are short enough to be exact, given that there are groups of them.
func (m *model) blockExtents(terms, groups int) []int {
	block := m.weights.Block()
	depth := block * (1 + m.IntN(max(pick(m.generator, 256, 800, 2047)/groups/block, 1)))
	return append(m.extents(terms/depth, pick(m.generator, 1, 1, 4, 150, 150), 150), depth)
}

// quantisedFactors returns an input and weights whose digits add up to at most room. The weights may be narrowed as the input is.
func (m *model) quantisedFactors(room int) (x, w factor) {
	w = factor{typ: pick(m.generator, plan.F32, plan.F32, plan.F32, plan.F16, plan.F16, plan.BF16), digits: blockDigits[m.weights], blocks: m.weights}
	if m.weights == plan.Q6_K {
		w.digits = min(w.digits, room-1)
	}
	x = factor{typ: w.typ, digits: min(pick(m.generator, 2, 13), room-w.digits)}
	if w.typ == plan.F32 && m.chance(30) {
		x.typ = plan.F16
	}
	return x, w
}

// quantisedOperand is operand for a factor that is stored in blocks.
func (m *model) quantisedOperand(f factor, s scope) expr {
	e := m.quantised(f.blocks, s.axes(), f.digits).at(s.names()...)
	if f.typ != plan.F32 {
		e.text = fmt.Sprintf("%v(%s)", f.typ, e.text)
	}
	return e
}
