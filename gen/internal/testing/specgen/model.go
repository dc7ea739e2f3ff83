package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// mostTerms bounds the terms of all the sums of one statement of a model, and so the time of the reference.
const mostTerms = 1_500_000

// A model draws the layers of neural networks.
type model struct {
	*generator
	// multiple divides most extents.
	multiple int
	// dynamic is the percentage of dims that are.
	dynamic int
	// special says that inputs may hold NaN and infinities.
	special bool
	// weights, if set, is the quantised type of the second factor of a matrix product.
	weights plan.Type
	// header, if set, is that of a loop around the layer.
	header string
}

// GenerateModel returns a product of narrow or quantised factors, an attention, a softmax of long rows or a part of a decoder.
// Consecutive seeds go through them all.
func GenerateModel(seed uint64) *Case {
	g := newGenerator(seed, 24_000, theme{sizes: func(*generator) []int { return nil }})
	m := &model{generator: g, multiple: pick(g, 1, 1, 1, 8, 8, 16, 64), dynamic: pick(g, 0, 0, 50, 100), special: g.chance(15)}
	layer := layers[seed%uint64(len(layers))]
	steps := []step{g.rule(func(*generator) { layer(m) })}
	if m.chance(70) {
		// A pinned workgroup switches the tiles off.
		steps[0].options = ""
	}
	if m.header != "" {
		steps = []step{{header: m.header, body: steps}}
	}
	if len(g.pool) > 0 && m.chance(20) {
		steps = append(steps, g.rule(pick(g, consumers...)))
	}
	g.programs, g.requires = append(g.programs, steps), m.chance(5)
	return g.render()
}

var layers = []func(*model){
	(*model).linear, (*model).prefill, (*model).convolutionLayer, (*model).decoding, (*model).gatedLinear, (*model).longSoftmax,
	(*model).libraryAttention, (*model).linear, (*model).prefill, (*model).triangularProduct, (*model).almostAttention,
	(*model).quantisedLinear, (*model).embedding, (*model).quantisedLinear, (*model).rotary, (*model).residual,
}

// extent returns a size of at most limit: one at the edge of a tile, or any.
func (m *model) extent(limit int) int {
	size := max(1+m.IntN(limit), 1+m.IntN(limit))
	if m.chance(40) {
		size = pick(m.generator, filter(awkward, func(n int) bool { return n <= limit && 8*n >= limit || n == 1 })...)
	}
	for multiple := m.multiple; multiple >= 8 && m.chance(90); multiple /= 2 {
		if multiple <= limit {
			return max(size/multiple, 1) * multiple
		}
	}
	return size
}

// extents returns sizes within limits, whose product is at most room. They are drawn in any order, each from what the others leave.
func (m *model) extents(room int, limits ...int) []int {
	sizes := make([]int, len(limits))
	for _, i := range m.Perm(len(limits)) {
		sizes[i] = m.extent(max(min(limits[i], room), 1))
		room /= sizes[i]
	}
	return sizes
}

// axis adds a dim, which now and then is empty instead, and returns an index over it.
func (m *model) axis(indexName, dimName string, size int) index {
	if m.IntN(100) == 0 {
		size = 0
	}
	return m.filledAxis(indexName, dimName, size)
}

func (m *model) filledAxis(indexName, dimName string, size int) index {
	d := m.dim(dimName, size)
	d.dynamic = size == 0 || m.chance(m.dynamic)
	return index{name: indexName, dim: d}
}

// position adds a param that subscripts d, which is not empty: most often near its end.
func (m *model) position(d *dim) (name string, value func(sizes) int) {
	share := pick(m.generator, 0, 1, 1, m.Float64(), math.Sqrt(m.Float64()), math.Sqrt(m.Float64()), math.Sqrt(m.Float64()))
	value = func(s sizes) int { return int(share * float64(s.of(d)-1)) }
	name = m.param(plan.I32, 0)
	m.params[len(m.params)-1].follows = value
	return name, value
}

// layer returns a subscript that picks one of some stacked arrays, or most often none.
func (m *model) layer() []index {
	if !m.chance(12) {
		return nil
	}
	layer := m.filledAxis("", m.name("Layers"), 2+m.IntN(2))
	layer.name, _ = m.position(layer.dim)
	return []index{layer}
}

// A source gives the element of an input at some subscripts.
type source func(r *rand.Rand, s sizes, at []int) float64

// data adds an input that no other statement uses.
func (m *model) data(prefix string, typ plan.Type, axes []*dim, element source) *buffer {
	b := m.private(prefix, typ, axes)
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t, at := tensor.New(typ, s.shape(axes)...), make([]int, len(axes))
		for i := range t.Len() {
			if x := element(r, s, at); typ.IsFloat() {
				t.Set(i, tensor.FromFloat(typ, x))
			} else {
				t.Set(i, tensor.FromInt(typ, int64(x)))
			}
			for axis := range slices.Backward(at) {
				if at[axis]++; at[axis] < t.Shape[axis] {
					break
				}
				at[axis] = 0
			}
		}
		return t
	}
	return b
}

// uniform gives the multiples of 2^-m.fraction that are no larger than m.bound.
func (m magnitude) uniform(r *rand.Rand, _ sizes, _ []int) float64 {
	units := int(math.Ldexp(m.bound, m.fraction))
	return math.Ldexp(float64(r.IntN(2*units+1)-units), -m.fraction)
}

var nonFinite = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}

// spoil puts one or two of values among the floats of an input, if the model has special values.
func (m *model) spoil(b *buffer, values ...float64) {
	if !m.special || !b.typ.IsFloat() || m.chance(40) {
		return
	}
	fill := b.fill
	b.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := fill(r, s)
		for range min(t.Len(), 1+r.IntN(2)) {
			t.Set(r.IntN(t.Len()), tensor.FromFloat(b.typ, values[r.IntN(len(values))]))
		}
		return t
	}
}

// roundoff returns the most by which storing a normal f32 as typ changes it, relative to its size.
func roundoff(typ plan.Type) float64 {
	return map[plan.Type]float64{plan.F16: 0x1p-11, plan.BF16: 0x1p-8}[typ]
}

// storedAs returns the tolerance after both sides have rounded to typ, which may take them to neighbouring values.
func (t Tolerance) storedAs(typ plan.Type) Tolerance {
	if t == (Tolerance{}) || roundoff(typ) == 0 {
		return t
	}
	t = Tolerance{t.Relative + 2*roundoff(typ), t.Absolute * (1 + 2*roundoff(typ))}
	if typ == plan.F16 {
		// The step between its subnormals.
		t.Absolute += 0x1p-24
	}
	return t
}

// approximate assigns text, which is within a tolerance, to a new buffer that nothing outside the rule reads.
func (m *model) approximate(prefix string, typ plan.Type, s scope, tolerance Tolerance, text string) *buffer {
	b := m.private(prefix, typ, s.axes())
	b.tolerance, b.visible = tolerance.storedAs(typ), false
	b.undeclared = typ == plan.F32 && !slices.ContainsFunc(s.indexes, func(i index) bool { return i.span != "" })
	m.emit(b, "%s = %s%s", brackets(s.names()), text, s.ranges())
	return b
}

// approximateWhole is approximate for an expression of whole arrays.
func (m *model) approximateWhole(prefix string, typ plan.Type, axes []*dim, tolerance Tolerance, format string, args ...any) *buffer {
	b := m.private(prefix, typ, axes)
	b.tolerance, b.visible = tolerance.storedAs(typ), false
	m.emit(b, " = %s", fmt.Sprintf(format, args...))
	return b
}

// over returns the scope of some indexes.
func over(indexes ...[]index) scope { return scope{indexes: slices.Concat(indexes...)} }

// in reads b at the indexes of s.
func (b *buffer) in(s scope) string { return b.at(s.names()...).text }
