package specgen

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A factor says how one side of a product is drawn.
type factor struct {
	// typ is what it is loaded as or converted to.
	typ plan.Type
	// digits is how many bits its values may have.
	digits int
	// blocks, if set, is the quantised type in which it is stored.
	blocks plan.Type
}

// factors returns the two sides of a sum of n products, with as many digits as keep it exact and leave one for a bias.
// Most have one narrow type. The others must not be taken for such.
func (m *model) factors(n int) (a, b factor) {
	room := 22 - bits.Len(uint(n))
	if m.weights != 0 {
		return m.quantisedFactors(room)
	}
	narrow := []plan.Type{plan.F16, plan.F16, plan.F16, plan.F16, plan.BF16, plan.BF16, plan.I8, plan.U8}
	a.typ = pick(m.generator, narrow...)
	switch b.typ = a.typ; {
	case a.typ.IsInteger() && m.chance(50):
		b.typ = pick(m.generator, plan.I8, plan.U8, plan.I8, plan.U8, plan.I16)
	case m.chance(15):
		b.typ = pick(m.generator, append(narrow, plan.F32, plan.F32, plan.F32, plan.F32)...)
	}
	if b.digits = pick(m.generator, 2, 3, room/2); b.typ == plan.F32 || m.chance(40) {
		// Past 11 digits a conversion that is left out, or made unasked, changes the result.
		b.digits = min(13, room-1)
	}
	a.digits = min(pick(m.generator, 3, room/2, 13), room-b.digits)
	if a.typ.IsInteger() && b.typ.IsInteger() {
		a.digits, b.digits = 8, 10
	}
	if m.chance(50) {
		return b, a
	}
	return a, b
}

// operand adds the input of a factor and reads it at the indexes of s, loaded or converted.
func (m *model) operand(f factor, s scope) (*buffer, expr) {
	size := magnitude{math.Ldexp(1, f.digits), 0}
	if f.typ.IsFloat() {
		size.fraction = m.IntN(3)
		size.bound = math.Ldexp(size.bound, -size.fraction)
	}
	stored, converted := f.typ, f.typ.Size() < 4 && (m.chance(25) || f.digits > 11 && m.chance(50))
	if converted {
		stored = pick(m.generator, plan.F32, plan.F32, plan.F32, plan.F16, plan.BF16, plan.I8, plan.I32)
	}
	element := size.uniform
	if stored.IsUnsigned() || f.typ.IsUnsigned() {
		// A negative number would wrap to one of more digits.
		element = func(r *rand.Rand, s sizes, at []int) float64 { return math.Abs(size.uniform(r, s, at)) }
	}
	if roundoff(stored) > 0 && !s.explicit && m.chance(6) {
		b, text := m.fromBits("x", stored, s, element)
		return b, expr{fmt.Sprintf("%v(%s)", pick(m.generator, f.typ.Value(), f.typ), text), f.typ.Value(), size}
	}
	b := m.data("x", stored, s.axes(), element)
	if f.typ.IsFloat() {
		m.spoil(b, nonFinite...)
	}
	e := expr{b.in(s), f.typ.Value(), size}
	if !converted {
		return b, e
	}
	if stored.IsFloat() && m.chance(60) {
		e.text += " * " + m.scale(s)
		e.fraction++
	}
	e.text = fmt.Sprintf("%v(%s)", f.typ, e.text)
	return b, e
}

// scale returns 1 or 0.5, as a constant, a param, or an input along one of the indexes of s.
func (m *model) scale(s scope) string {
	along := pick(m.generator, s.indexes...)
	switch {
	case m.chance(30):
		return m.param(plan.F32, uint64(math.Float32bits(0.5)))
	case m.chance(30) || along.dim.base != nil || s.explicit:
		return "0.5"
	}
	element := func(r *rand.Rand, _ sizes, _ []int) float64 { return float64(1+r.IntN(2)) / 2 }
	if m.chance(30) {
		_, text := m.fromBits("scale", pick(m.generator, plan.F16, plan.BF16), over([]index{along}), element)
		return text
	}
	return m.data("scale", plan.F32, []*dim{along.dim}, element).at(along.name).text
}

// fromBits adds an input of integers that are the bits of 16-bit floats, and reads one as a float.
func (m *model) fromBits(prefix string, typ plan.Type, s scope, element source) (*buffer, string) {
	b := m.data(prefix, pick(m.generator, plan.U16, plan.I16, plan.U32), s.axes(), func(r *rand.Rand, s sizes, at []int) float64 {
		return float64(tensor.Narrow(typ, tensor.FromFloat(typ, element(r, s, at))))
	})
	return b, fmt.Sprintf("%vfrombits(%s)", typ, b.in(s))
}

// dot returns the sum of a * b over the indexes of s that meet a condition, which may be empty.
func (m *model) dot(a, b expr, s scope, condition string) expr {
	if a.typ != b.typ {
		a, b = asFloat(a), asFloat(b)
	}
	if m.chance(30) {
		a, b = b, a
	}
	text := fmt.Sprintf("sum(%s * %s%s%s)", a.text, b.text, s.ranges(), onlyIf(condition))
	return expr{text, a.typ, a.times(b.magnitude).repeated(m.count(s.axes()))}
}

// asFloat converts an integer that is known to be within its magnitude.
func asFloat(e expr) expr {
	if e.typ == plan.F32 {
		return e
	}
	return call(plan.F32, e.magnitude, "f32(%s)", e)
}

func onlyIf(condition string) string {
	if condition == "" {
		return ""
	}
	return " if " + condition
}

// A product has the indexes of a contraction, by which of its operands they subscript.
type product struct{ batch, rows, columns, reduced []index }

// product draws a matrix product of at most so many terms. It may have a batch, and two indexes for one.
func (m *model) product(terms int) (p product) {
	if m.chance(25) {
		p.batch = []index{m.axis("b", "Batch", 2+m.IntN(3))}
	}
	if m.chance(25) {
		group := pick(m.generator, &p.rows, &p.rows, &p.columns, &p.reduced, &p.reduced, &p.batch)
		*group = append(*group, m.axis("g", "Groups", 1+m.IntN(5)))
	}
	terms /= m.count(over(p.batch, p.rows, p.columns, p.reduced).axes())
	limits := pick(m.generator, []int{150, 150, 150}, []int{150, 150, 150}, []int{150, 150, 150}, []int{150, 150, 150}, []int{70, 70, 70},
		[]int{300, 300, 24}, []int{20, 33, 4200}, []int{3, 300, 1100})
	sizes := m.extents(terms, limits...)
	if m.weights != 0 {
		sizes = m.blockExtents(terms, m.count(over(p.reduced).axes()))
	}
	p.rows = append(p.rows, m.axis("i", "M", sizes[0]))
	p.columns = append(p.columns, m.axis("j", "N", sizes[1]))
	p.reduced = append(p.reduced, m.axis("k", "K", sizes[2]))
	return p
}

func (p product) result() scope { return over(p.batch, p.rows, p.columns) }

// side reads a factor of p that has the given indexes of its own, laid out in any of the usual ways.
func (m *model) side(p product, f factor, batch, own []index) expr {
	s := pick(m.generator, over(batch, own, p.reduced), over(batch, own, p.reduced), over(batch, p.reduced, own), over(own, batch, p.reduced))
	if f.blocks != 0 {
		s = over(batch, own, p.reduced)
	}
	if m.chance(8) {
		// Rows are gathered, as from a table of embeddings.
		i := own[len(own)-1]
		s.indexes[slices.Index(s.indexes, i)].name = m.keys([]*dim{i.dim}, i.dim, 0).at(i.name).text
	}
	if s = over(m.layer(), s.indexes); f.blocks != 0 {
		return m.quantisedOperand(f, s)
	}
	_, e := m.operand(f, s)
	return e
}

// sides returns both factors of p. The second may be the same for the whole batch.
func (m *model) sides(p product) (a, b expr, second factor) {
	first, second := m.factors(m.count(over(p.reduced).axes()))
	return m.side(p, first, p.batch, p.rows), m.side(p, second, p.batch[:m.IntN(len(p.batch)+1)], p.columns), second
}

func (m *model) linear() {
	p := m.product(mostTerms)
	a, b, _ := m.sides(p)
	if m.chance(15) {
		// As a layer's input is, the first factor is the result of a statement of its own.
		a = m.named(a, over(p.batch, p.rows, p.reduced))
	}
	m.finish(p.result(), m.dot(a, b, over(p.reduced), ""))
}

// named assigns e to a temp, and reads that.
func (m *model) named(e expr, s scope) expr {
	b := m.private("t", e.typ, s.axes())
	b.undeclared, b.holds = true, e.magnitude
	m.emit(b, "%s = %s%s", brackets(s.names()), e.text, s.ranges())
	return b.at(s.names()...)
}

// gatedLinear has two products that share an operand.
func (m *model) gatedLinear() {
	p := m.product(mostTerms / 2)
	x, w, f := m.sides(p)
	s := p.result()
	gate, up := m.dot(x, w, over(p.reduced), ""), m.dot(x, m.side(p, f, nil, p.columns), over(p.reduced), "")
	if m.chance(50) {
		gate = m.named(gate, s)
	}
	switch m.axes = s.axes(); m.IntN(3) {
	case 0:
		m.define(s, gate)
		m.finish(s, up)
	case 1:
		m.finish(s, call(gate.typ, gate.or(up.magnitude), "max(%s, %s)", gate, up))
	default:
		m.activate(s, fmt.Sprintf("nn.silu(%s) * %s", moderate(gate), moderate(up)))
	}
}

// triangularProduct leaves out some terms, or some results.
func (m *model) triangularProduct() {
	p := m.product(mostTerms)
	a, b, _ := m.sides(p)
	k, condition := &p.reduced[len(p.reduced)-1], ""
	switch own := pick(m.generator, "i", "j"); m.IntN(6) {
	case 0:
		k.span = fmt.Sprintf("min(%s + 1, K)", own)
	case 1:
		k.span = m.openRange(k.dim)
	case 2:
		sum := m.dot(a, b, over(p.reduced), "")
		m.finish(p.result(), call(sum.typ, sum.magnitude, "select("+pick(m.generator, "j <= i", "j > i", "j < i + 20")+", %s, 0)", sum))
		return
	default:
		condition = fmt.Sprintf(pick(m.generator, "k <= %s", "k < %s", "k >= %s", "k <= %[1]s && k > %[1]s - 20", "(k + %s) %% 3 > 0"), own)
	}
	m.finish(p.result(), m.dot(a, b, over(p.reduced), condition))
}

// convolutionLayer slides filters over images or signals, with the channels first or last.
func (m *model) convolutionLayer() {
	var batch, places, taps, reads []index
	if m.chance(50) {
		batch = []index{m.axis("n", "Batch", 1+m.IntN(3))}
	}
	rank, window := pick(m.generator, 1, 2, 2, 2), pick(m.generator, 1, 2, 3, 3, 3, 5)
	stride, dilation, padded := pick(m.generator, 1, 1, 1, 2, 3), pick(m.generator, 1, 1, 1, 2), m.chance(70)
	room := mostTerms / m.count(over(batch).axes()) / int(math.Pow(float64(window), float64(rank)))
	sizes := m.extents(room, []int{40, 70, 150 / (rank * rank * rank), 14}[:2+rank]...)
	channel, filter := []index{m.axis("c", "C", sizes[0])}, []index{m.axis("f", "F", sizes[1])}
	for axis, size := range sizes[2:] {
		place := m.filledAxis("ij"[axis:axis+1], "HW"[axis:axis+1], size)
		tap := index{name: "ab"[axis : axis+1], dim: m.fixedDim("Window", window)}
		reach := (window - 1) * dilation
		read := index{name: times(stride, place.name) + " + " + times(dilation, tap.name), dim: &dim{base: place.dim, scale: stride}}
		if read.dim.name = times(stride, place.dim.name); padded {
			read.name += fmt.Sprint(" - ", reach/2)
		} else {
			read.dim.offset = reach
			read.dim.name += fmt.Sprint(" + ", reach)
		}
		places, taps, reads = append(places, place), append(taps, tap), append(reads, read)
	}
	image, reduced, s := over(batch, reads, channel), over(taps, channel), over(batch, places, filter)
	if m.chance(35) {
		image, reduced, s = over(batch, channel, reads), over(channel, taps), over(batch, filter, places)
	}
	first, second := m.factors(m.count(reduced.axes()))
	image.explicit = true
	input, x := m.operand(first, image)
	if padded {
		input.boundary = pick(m.generator, "zero", "zero", "zero", "zero", "clamp", "wrap", "mirror", "1")
		x.bound = max(x.bound, 1)
	}
	_, w := m.operand(second, pick(m.generator, over(filter, reduced.indexes), over(filter, reduced.indexes), over(reduced.indexes, filter)))
	m.finish(s, m.dot(x, w, reduced, ""))
}

func times(n int, text string) string {
	if n == 1 {
		return text
	}
	return fmt.Sprint(n, " * ", text)
}

// finish gives a product an epilogue, and stores it or hands it to a consumer.
func (m *model) finish(s scope, value expr) {
	m.axes, m.packed = s.axes(), m.chance(50)
	last := len(s.indexes) - 1
	if m.chance(50) {
		along := pick(m.generator, over(s.indexes[last:]), over(s.indexes[last:]), over(s.indexes[:1]), s)
		bias := m.data("bias", m.storedType(value.typ), along.axes(), magnitude{small, 0}.uniform)
		bias.holds.bound = 1 << 16
		if value.typ == plan.F32 {
			bias.holds.bound = small
		}
		value = m.sum(value, "+", bias.at(along.names()...))
	}
	if m.chance(30) {
		value = call(value.typ, value.magnitude, pick(m.generator, "max(%s, 0)", "clamp(%s, -100, 100)", "abs(%s)"), value)
	}
	switch roll := m.IntN(100); {
	case roll < 15:
		m.activate(s, fmt.Sprintf(pick(m.generator, "nn.silu(%s)", "nn.gelu(%s)", "tanh(%s)"), moderate(value)))
	case roll < 25:
		// A residual connection.
		b := m.data("y", m.storedType(value.typ), s.axes(), magnitude{small, 0}.uniform)
		b.input = true
		m.emit(b, "%s += %s%s", brackets(s.names()), value.text, s.ranges())
	case roll < 45:
		m.reduceProduct(s, m.named(value, s))
	case roll < 55:
		m.secondProduct(s, value)
	case roll < 65:
		// The result is transposed.
		m.define(over(s.indexes[last:], s.indexes[:last]), value)
	default:
		m.define(s, value)
	}
}

// moderate scales a product by a power of two, so that most of its values are where an activation bends.
func moderate(e expr) string {
	return fmt.Sprintf("(%s * %v)", asFloat(e).text, math.Ldexp(1, min(6-math.Ilogb(e.bound), 0)))
}

// activate stores a function of moderate products. The absolute part of its tolerance is for gelu, which cancels below 0.
func (m *model) activate(s scope, text string) {
	m.approximate("y", pick(m.generator, plan.F32, plan.F16, plan.BF16), s, Tolerance{2e-5, 1e-5}, text)
}

// reduceProduct keeps only a reduction of each row or column of a product, or the best few of each row.
func (m *model) reduceProduct(s scope, value expr) {
	last := len(s.indexes) - 1
	if m.chance(40) {
		k := pick(m.generator, 1, 3, 10, 33)
		axes := append(s.axes()[:last:last], m.literal(k))
		m.emitAll([]*buffer{m.private("best", value.typ, axes), m.private("at", plan.I32, axes)}, nil, fmt.Sprintf("topk(%s, %d)", word.FindString(value.text), k))
		return
	}
	axis := pick(m.generator, last, last, m.IntN(last+1))
	along, kept := over(s.indexes[axis:axis+1]), over(s.indexes[:axis], s.indexes[axis+1:])
	switch n := m.count(along.axes()); m.IntN(3) {
	case 0:
		m.define(kept, call(value.typ, value.magnitude, pick(m.generator, "max", "min")+"(%s"+along.ranges()+")", value))
	case 1:
		m.define(kept, call(plan.I32, magnitude{}, "argmax(%s"+along.ranges()+")", value))
	default:
		term := m.summable(value, n)
		m.define(kept, call(term.typ, term.repeated(n), "sum(%s"+along.ranges()+")", term))
	}
}

// literal returns an extent that has no name.
func (g *generator) literal(size int) *dim {
	d := &dim{name: fmt.Sprint(size)}
	g.sizes[d] = size
	return d
}

// secondProduct narrows a product, and multiplies its rows by another matrix.
func (m *model) secondProduct(s scope, value expr) {
	f := factor{typ: pick(m.generator, plan.F16, plan.BF16), digits: 2}
	if value.typ == plan.I32 {
		f.typ, value = plan.I8, call(plan.I32, magnitude{}, "(%s >> 3)", value)
	}
	hidden := m.private("hidden", f.typ, s.axes())
	value = m.tame(value)
	hidden.holds = value.magnitude
	m.emit(hidden, "%s = %s%s", brackets(s.names()), value.text, s.ranges())
	last := len(s.indexes) - 1
	column := []index{m.axis("l", "L", m.extent(min(max(mostTerms/m.count(s.axes()), 1), 70)))}
	_, w := m.operand(f, over(column, s.indexes[last:]))
	result := over(s.indexes[:last], column)
	m.axes = result.axes()
	m.define(result, m.dot(hidden.at(s.names()...), w, over(s.indexes[last:]), ""))
}
