package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// wholeArray returns a whole-array expression of exactly these axes: most often a name.
func (g *generator) wholeArray(typ plan.Type, axes []*dim) expr {
	e := g.convert(typ, g.array(typ, axes).at())
	if g.chance(60) {
		return e
	}
	s := g.scopeOver(axes)
	s.whole, s.reduced = true, true
	return g.sum(e, pick(g, "+", "-"), g.expr(typ, s, g.IntN(2)))
}

func (g *generator) sort() {
	axes, typ := g.rowShape(), g.numberType()
	if b := g.array(typ, axes); g.chance(25) && b.typ != plan.Bool {
		whole := b.name
		if len(axes) > 1 && g.sizes.of(axes[0]) > 0 && g.chance(30) {
			whole += "[" + g.somewhere(axes[0]) + "]"
		}
		g.emit(b, "%s = %s", whole[len(b.name):], fmt.Sprintf(pick(g, "sort(%s)", "sort(%s)", "-sort(-%s)"), whole))
		return
	}
	x := g.wholeArray(typ, axes)
	sorted := call(typ, x.magnitude, "sort(%s)", x)
	switch roll := g.IntN(100); {
	case roll < 25:
		sorted = g.sum(sorted, "-", g.wholeArray(typ, axes))
	case roll < 35:
		n := g.count(axes)
		terms := g.summable(g.product(sorted, g.wholeArray(typ, axes)), n)
		axes, sorted = nil, call(typ, terms.repeated(n), "sum(%s)", terms)
	}
	g.defineWhole(axes, sorted)
}

// somewhere returns a subscript on an axis that is not empty, which the host knows.
func (g *generator) somewhere(d *dim) string {
	places := []string{"0", d.name + " - 1", g.param(plan.I32, g.Uint64N(9)) + " % " + d.name}
	for _, pass := range g.passes {
		places = append(places, pass+" % "+d.name)
	}
	return pick(g, places...)
}

// positions adds a buffer for indexes, in a type that holds them all.
func (g *generator) positions(axes []*dim) *buffer {
	b := g.result(plan.I32, magnitude{}, axes)
	b.typ = plan.I32
	return b
}

func (g *generator) argSort() {
	axes := g.rowShape()
	x := g.wholeArray(g.numberType(), axes)
	if g.chance(15) {
		x = call(plan.I32, magnitude{}, "argsort(%s)", x)
	}
	payload, order := g.array(g.valueType(), axes), g.positions(axes)
	g.emit(order, " = argsort(%s)", x.text)
	g.lastStmt().defines = true

	s := g.scopeOver(axes)
	permuted := s.names()
	permuted[len(axes)-1] = order.at(s.names()...).text
	switch g.IntN(5) {
	case 0, 1:
		g.define(s, payload.at(permuted...))
	case 2:
		b := g.shared("v", payload.typ.Value(), axes)
		b.store(payload.holds)
		g.emit(b, "%s = %s%s", brackets(permuted), payload.at(s.names()...).text, s.ranges())
	case 3:
		g.defineWhole(axes, call(x.typ, x.magnitude, "sort(%s)", x))
	}
}

// topShape returns axes with a fixed extent of any size for the last.
func (g *generator) topShape(axes []*dim) []*dim {
	leading := axes[:len(axes)-1]
	most := min(max(g.maxPoints/g.count(leading), 1), pick(g, 3, 17, 17, 129, 1024))
	return append(slices.Clip(leading), g.fixedDim("Top", g.size(1, most)))
}

func (g *generator) topK() {
	axes, typ := g.rowShape(), g.numberType()
	x, top := g.wholeArray(typ, axes), g.topShape(axes)
	payload := g.array(typ, axes)
	values, at := g.result(typ, x.magnitude, top), g.positions(top)
	g.emitAll([]*buffer{values, at}, nil, fmt.Sprintf("topk(%s, %s)", x.text, top[len(top)-1].name))
	g.lastStmt().defines = true

	s := g.scopeOver(top)
	s.explicit = true
	switch chosen := s.names(); g.IntN(6) {
	case 0:
		chosen[len(top)-1] = at.at(s.names()...).text
		e := g.convert(typ, payload.at(chosen...))
		g.define(s, expr{fmt.Sprintf("select(%s >= 0, %s, 1)", chosen[len(top)-1], e.text), typ, e.magnitude})
	case 1:
		dropped := pick(g, values, at)
		dropped.unread, dropped.undeclared, dropped.visible = true, false, false
	}
}

// specialKeys sorts inputs of any type that are hard on a sort: any bits, extremes, few values, or runs.
func (g *generator) specialKeys() {
	axes := g.rowShape()
	typ := pick(g, plan.F32, plan.F32, plan.F64, plan.F16, plan.BF16, plan.I32, plan.U32, plan.I64, plan.U64, plan.I8, plan.U8, plan.I16, plan.U16)
	x := g.private("x", typ, axes)
	x.fill = func(r *rand.Rand, s sizes) *tensor.Tensor { return hardKeys(r, typ, s.shape(axes)) }
	values := g.private("v", pick(g, typ, typ.Value()), axes)
	switch g.IntN(3) {
	case 0:
		g.emit(g.positions(axes), " = argsort(%s)", x.name)
		return
	case 1:
		values.axes = g.topShape(axes)
		g.emitAll([]*buffer{values, g.positions(values.axes)}, nil, fmt.Sprintf("topk(%s, %s)", x.name, values.axes[len(axes)-1].name))
	default:
		g.emit(values, " = sort(%s)", x.name)
	}
	if typ.IsFloat() {
		// Floats are compared as numbers, which would hide the sign of a zero.
		bits := plan.U32
		if typ == plan.F64 {
			bits = plan.U64
		}
		g.defineWhole(values.axes, call(bits, magnitude{}, "select(isnan(%[1]s), 1, bits(%[1]s))", values.at()))
	}
}

func hardKeys(r *rand.Rand, typ plan.Type, shape []int) *tensor.Tensor {
	highBit := uint64(1) << (8*typ.Size() - 1)
	special := []uint64{0, 1, highBit, highBit - 1, math.MaxUint64}
	if typ.IsFloat() {
		special = convertAll([]float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), -math.NaN(), 1, -1},
			func(x float64) uint64 { return tensor.FromFloat(typ, x) })
	}
	draw := func() uint64 {
		if !typ.IsFloat() {
			return r.Uint64() >> (8 * r.IntN(2) * r.IntN(8))
		}
		// No subnormals, which a device may take for zero.
		exponents := 100
		if typ == plan.F16 {
			exponents = 14
		}
		return tensor.FromFloat(typ, math.Ldexp((1+r.Float64())*float64(1-2*r.IntN(2)), r.IntN(2*exponents)-exponents))
	}
	t := tensor.New(typ, shape...)
	palette := make([]uint64, []int{1, 3, 40, 1 + t.Len()}[min(r.IntN(6), 3)])
	for i := range palette {
		palette[i] = draw()
	}
	specials, pattern := []int{0, 3, 50}[r.IntN(3)], r.IntN(6)
	for i := range t.Len() {
		switch {
		case r.IntN(100) < specials:
			t.Set(i, special[r.IntN(len(special))])
		case pattern == 0:
			t.Set(i, conversion(typ, i/2))
		case pattern == 1:
			t.Set(i, conversion(typ, t.Len()-i))
		default:
			t.Set(i, palette[r.IntN(len(palette))])
		}
	}
	return t
}
