package specgen

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/kiln/kiln/runtime/plan"
)

// nearOne is the tolerance of a few layers whose values stay near 1.
var nearOne = Tolerance{1e-4, 1e-4}

// matrix adds weights whose products with a vector of some length stay near 1.
func (m *model) matrix(s scope, length int) string {
	scale := bits.Len(uint(length))/2 + 1
	return m.data("w", pick(m.generator, plan.F32, plan.F16, plan.BF16), s.axes(), magnitude{math.Ldexp(1, -scale), scale + 6}.uniform).in(s)
}

// normalised returns an element of x, most often divided by the norm of them all.
func (m *model) normalised(x *buffer, k index) string {
	element := x.at(k.name).text
	if m.chance(25) {
		return element
	}
	gain := m.data("gain", pick(m.generator, plan.F32, plan.BF16), x.axes, magnitude{1, 5}.uniform)
	return fmt.Sprintf("%s * rsqrt(mean(%s * %[2]s) + 0.01) * %s", element, x.name, gain.at(k.name).text)
}

// rotary projects a vector onto heads, and turns each of their elements with a partner. Now and then the partners form no pairs.
func (m *model) rotary() {
	depth, half := m.extent(pick(m.generator, 100, 700, 2100)), pick(m.generator, 1, 2, 4, 8, 16, 32)
	heads, k := []index{m.axis("h", "Heads", m.extent(9))}, m.filledAxis("k", "Depth", depth)
	d := index{name: "d", dim: m.dim("Head", 2*half)}
	d.dim.dynamic = false
	s, x := over(heads, []index{d}), m.data("x", plan.F32, []*dim{k.dim}, magnitude{1, 7}.uniform)
	q := m.approximate("q", plan.F32, s, nearOne, fmt.Sprintf("sum(%s * (%s) for k)", m.matrix(over(s.indexes, []index{k}), depth), m.normalised(x, k)))
	partner := fmt.Sprintf(pick(m.generator,
		"%[1]s[h, d ^ %[2]d]", "%[1]s[h, d ^ 1]", "%[1]s[h, (d + %[2]d) %% Head]", "%[1]s[h, (d + 1) %% Head]",
		"select(d < %[2]d, -%[1]s[h, d + %[2]d], %[1]s[h, d - %[2]d])", "select(d %% 2 == 0, -%[1]s[h, d + 1], %[1]s[h, d - 1])",
	), q.name, half)
	m.approximate("turned", pick(m.generator, plan.F32, plan.BF16), s, nearOne, fmt.Sprintf("%s * cos(f32(d)) + %s * sin(f32(d))", q.in(s), partner))
}

// residual takes a short vector through two matrices in each pass of a loop.
func (m *model) residual() {
	layers := m.dim("Layers", 2+m.IntN(4))
	m.header = fmt.Sprintf("repeat: %s, as: layer", layers.name)
	sizes := m.extents(mostTerms/20, 300, 1100)
	layer, i, k := index{name: "layer", dim: layers}, m.filledAxis("i", "Hidden", sizes[1]), m.filledAxis("k", "Width", sizes[0])
	layers.dynamic = m.chance(m.dynamic)
	y := m.data("y", plan.F32, []*dim{k.dim}, magnitude{1, 7}.uniform)
	y.tolerance = nearOne
	weights := func(rows, terms index, length int) string {
		if m.chance(20) {
			rows, terms = terms, rows
		}
		return m.matrix(over([]index{layer, rows, terms}), length)
	}
	n := m.normalised(y, k)
	up := func() string { return fmt.Sprintf("sum(%s * (%s) for k)", weights(i, k, sizes[0]), n) }
	value := fmt.Sprintf(pick(m.generator, "tanh(%s)", "max(%s, 0)", "%s"), up())
	if m.chance(30) {
		value = fmt.Sprintf("%s * sigmoid(%s)", value, up())
	}
	hidden := m.approximate("hidden", plan.F32, over([]index{i}), nearOne, value)
	down := fmt.Sprintf("sum(%s * %s for i)", weights(k, i, sizes[1]), hidden.at("i").text)
	if m.chance(40) {
		down += " + " + m.matrix(over([]index{layer, k}), 1)
	}
	m.emit(y, pick(m.generator, "[k] += %s", "[k] += %s", "[k] = tanh(%s)", "[k] += (%s) / f32(layer + 1)"), down)
}
