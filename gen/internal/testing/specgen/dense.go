package specgen

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// contraction multiplies matrices, either of them maybe transposed or batched.
func (g *generator) contraction() {
	typ := pick(g, plan.F32, plan.F32, g.numberType())
	s := g.scopeOver(g.axes[:2])
	k := index{name: g.name("k"), dim: g.axes[2]}
	if g.chance(15) {
		k.span = g.openRange(k.dim)
	} else if g.chance(15) {
		k.span = fmt.Sprintf("min(%s + 1, %s)", s.indexes[g.IntN(2)].name, k.dim.name)
	}
	var batch []index
	if len(g.axes) > 3 {
		batch = g.scopeOver(g.axes[3:]).indexes
	} else if g.count(g.axes) < 2*g.maxPoints && g.chance(35) {
		batch = []index{{name: g.name("l"), dim: g.dim("Batch", g.size(2, 5))}}
	}
	operand := func(batch []index, indexes ...index) expr {
		if g.chance(35) {
			slices.Reverse(indexes)
		}
		at := scope{indexes: slices.Concat(batch, indexes), outer: g.maxPoints, reduced: true}
		subscripts := at.names()
		if axis := g.IntN(len(subscripts)); g.chance(20) {
			d := at.indexes[axis].dim
			subscripts[axis] = g.keys([]*dim{d}, d, 0).at(subscripts[axis]).text
		}
		e := g.convert(typ, g.array(typ, at.axes()).at(subscripts...))
		if g.chance(20) {
			e = g.sum(e, "+", g.leaf(typ, at))
		}
		return e
	}
	a, b := operand(batch, s.indexes[0], k), operand(batch[:g.IntN(len(batch)+1)], k, s.indexes[1])
	g.defineContraction(scope{indexes: batch}.with(s.indexes...), a, b, k)
}

// defineContraction stores the sum of a * b over some indexes, maybe after an epilogue.
func (g *generator) defineContraction(s scope, a, b expr, over ...index) {
	inner := scope{indexes: over}
	n := g.count(inner.axes())
	if !a.times(b.magnitude).repeated(n).exactIn(a.typ) {
		a, b = g.tame(a), g.tame(b)
	}
	value := call(a.typ, a.times(b.magnitude).repeated(n), "sum(%s * %s"+inner.ranges()+")", a, b)
	if g.chance(50) {
		value = g.sum(value, "+", g.leaf(a.typ, s))
		value = call(value.typ, value.magnitude, pick(g, "%s", "max(%s, 0)"), value)
	}
	g.define(s, value)
}

// convolution slides a window over an image, maybe with channels.
func (g *generator) convolution() {
	typ := g.numberType()
	s := g.scopeOver(g.axes[:2])
	window := g.dim("Window", pick(g, 2, 3, 3, 5))
	over := []index{{name: g.name("k"), dim: window}, {name: g.name("k"), dim: window}}
	imageAxes, weights := s.axes(), scope{indexes: over}
	at := []string{s.indexes[0].name + " + " + over[0].name + " - 1", s.indexes[1].name + " + " + over[1].name + " - 1"}
	if g.count(s.axes()) < 5000 && g.chance(70) {
		from, to := index{name: g.name("k"), dim: g.dim("From", g.size(2, 5))}, index{name: g.name("l"), dim: g.dim("To", g.size(4, 17))}
		imageAxes, at, over = slices.Insert(imageAxes, 0, from.dim), slices.Insert(at, 0, from.name), slices.Insert(over, 0, from)
		s, weights = scope{}.with(to).with(s.indexes...), scope{}.with(to).with(over...)
	}
	image := g.convert(typ, g.bound(g.array(typ, imageAxes)).at(at...))
	g.defineContraction(s, image, g.input(typ, weights.axes()).at(weights.names()...), over...)
}

// stencilLoop steps fields that read each other's neighbours.
func (g *generator) stencilLoop() step {
	axes := g.axes[:2]
	smooth := g.chance(30)
	typ := g.numberType()
	// A regular loop is one that can be tiled over time: near neighbours, one boundary, and the whole plane.
	regular := g.chance(65)
	fields := make([]*buffer, pick(g, 1, 1, 2, 2, 3))
	for i := range fields {
		if smooth {
			fields[i] = g.private("u", plan.F32, axes)
			fields[i].input, fields[i].inexact = true, true
		} else {
			fields[i] = g.input(typ, axes)
			fields[i].visible = true
		}
		if g.bound(fields[i]); regular && g.chance(70) {
			fields[i].boundary = fields[0].boundary
		}
	}
	return g.repeat(pick(g, 2, 3, 4, 5, 8, 9, 13, 20), !smooth && !regular, func() []step {
		return []step{g.rule(func(g *generator) {
			for _, field := range fields {
				g.stencil(field, fields, regular)
			}
		})}
	})
}

func (g *generator) stencil(field *buffer, fields []*buffer, regular bool) {
	s := g.scopeOver(field.axes)
	s.outer = g.maxPoints
	i, j := s.indexes[0].name, s.indexes[1].name
	neighbour := func() expr {
		offsets := []string{"", "", " - 1", " + 1"}
		if !regular || len(fields) == 1 && g.chance(20) {
			offsets = append(offsets, " - 2", " + 2")
		}
		from := pick(g, fields...)
		if regular && slices.Index(fields, from) < slices.Index(fields, field) {
			// It has its next value already, so an offset would widen the stencil.
			return from.at(i, j)
		}
		return from.at(i+pick(g, offsets...), j+pick(g, offsets...))
	}
	ranges := ""
	if !regular && g.chance(40) {
		ranges = fmt.Sprintf(" for %s in range(1, %s - 1), %s in range(1, %s - 1)", i, field.axes[0].name, j, field.axes[1].name)
	}
	sum := neighbour()
	for range 3 {
		sum = g.sum(sum, "+", neighbour())
	}
	if field.inexact {
		// An average of its inputs, so errors do not grow.
		g.emit(field, "[%s, %s] += 0.2 * (%s - 4 * %s)%s", i, j, sum.text, field.at(i, j).text, ranges)
		return
	}
	if g.chance(30) {
		sum = g.sum(sum, "-", g.leaf(sum.typ, s))
	}
	g.emit(field, "[%s, %s] = %s%s", i, j, g.replace(field, sum).text, ranges)
	if !regular && g.sizes[field.axes[0]] > 0 && g.chance(40) {
		g.emit(field, "[0, %s] = 1", j)
	}
}

// inexact assigns text to a new buffer that nothing outside the rule reads.
func (g *generator) inexact(typ plan.Type, s scope, format string, args ...any) expr {
	b := g.private("r", typ, s.axes())
	b.inexact, b.undeclared = true, true
	g.emit(b, "%s = %s%s", brackets(s.names()), fmt.Sprintf(format, args...), s.ranges())
	g.lastStmt().defines = true
	return b.at(s.names()...)
}

// functions applies functions inside their domains, away from their poles.
func (g *generator) functions() {
	s, typ := g.scopeOver(g.shape()), g.floatType()
	formats := []string{"sqrt(abs(%s))", "exp(%s * 0.3)", "log(abs(%s) + 0.5)", "sin(%s * 11)", "cos(%s)", "%s / 3", "1 / (abs(%s) + 1)"}
	if typ == plan.F32 {
		formats = append(formats, "rsqrt(abs(%s) + 1)", "exp2(%s)", "expm1(%s * 0.01)", "log2(abs(%s) + 3)", "log1p(abs(%s))", "pow(%s, 3)",
			"pow(1.5, %s)", "tan(%s * 0.125)", "asin(%s * 0.1)", "acos(%s * 0.1)", "atan(%s)", "atan2(%s + 0.5, -2)", "sinh(%s)", "cosh(%s)",
			"tanh(%s)", "erf(%s * 0.3)", "sigmoid(%s)")
	}
	g.inexact(typ, s, pick(g, formats...), g.tame(g.combined(typ, s)).text)
}

// normalization is a softmax, a layer norm or a share of the total, along one axis.
func (g *generator) normalization() {
	s, typ := g.scopeOver(g.shape()), g.floatType()
	axis := pick(g, len(s.indexes)-1, len(s.indexes)-1, g.IntN(len(s.indexes)))
	rows := scope{indexes: slices.Delete(slices.Clone(s.indexes), axis, axis+1)}
	along := scope{indexes: s.indexes[axis : axis+1]}.ranges()
	x := g.element(typ, s)
	if x.bound > small {
		x = g.tame(x)
	}
	switch g.IntN(3) {
	case 0:
		top := g.inexact(typ, rows, "max(%s%s)", x.text, along)
		e := g.inexact(typ, s, "exp(%s - %s)", x.text, top.text)
		total := g.inexact(typ, rows, "mean(%s%s)", e.text, along)
		g.inexact(typ, s, "%s / %s", e.text, total.text)
	case 1:
		mean := g.inexact(typ, rows, "mean(%s%s)", x.text, along)
		d := g.inexact(typ, s, "%s - %s", x.text, mean.text)
		variance := g.inexact(typ, rows, "mean(%s * %[1]s%s)", d.text, along)
		g.inexact(typ, s, "%s / sqrt(%s + 0.5)", d.text, variance.text)
	default:
		total := g.inexact(typ, rows, "sum(abs(%s)%s)", x.text, along)
		g.inexact(typ, s, "%s * %s(%s) / (%s + 1)", x.text, typ, s.indexes[axis].dim.name, total.text)
	}
}
