package specgen

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// fourierLength returns a length of at most limit with no prime factor over 7.
func (g *generator) fourierLength(limit int) int {
	limit = min(limit, pick(g, 9, 70, 300, 1100, 5000, limit))
	primes := pick(g, []int{2}, []int{2}, []int{2, 2, 3}, []int{2, 5}, []int{2, 3, 5, 7}, []int{2, 3, 5, 7}, []int{3, 5, 7}, []int{pick(g, 3, 5, 7)})
	for n := 1; ; {
		p := pick(g, primes...)
		if n*p > limit {
			return n
		}
		n *= p
	}
}

// A signal is the real and the imaginary part of a whole array.
type signal [2]string

// transform assigns the fft or the ifft of x to new buffers.
func (g *generator) transform(name string, typ plan.Type, axes []*dim, x signal) (re, im *buffer) {
	re, im = g.complexBuffers(typ, axes)
	g.emitAll([]*buffer{re, im}, nil, fmt.Sprintf("%s(%s, %s)", name, x[0], x[1]))
	g.lastStmt().defines = true
	return re, im
}

// complexBuffers adds two parts that are both results or both temps, since the error of each is relative to the two.
func (g *generator) complexBuffers(typ plan.Type, axes []*dim) (re, im *buffer) {
	re, im = g.private("re", typ, axes), g.private("im", typ, axes)
	re.inexact, re.undeclared, re.otherPart = true, g.chance(70), im
	im.inexact, im.undeclared, im.otherPart, im.visible = true, re.undeclared, re, re.visible
	return re, im
}

// fourier transforms finite values. What follows keeps the error relative to the row's norm, or rounds it away.
func (g *generator) fourier() {
	typ, leading := pick(g, plan.F32, g.floatType(), g.floatType(), plan.F32, plan.F64), g.rowShape()
	leading = leading[g.IntN(len(leading)+1):]
	for g.count(leading) > g.maxPoints/8 {
		leading = leading[1:]
	}
	length := g.fixedDim("Length", g.fourierLength(g.maxPoints/g.count(leading)))
	axes := append(slices.Clip(leading), length)
	part := func() string {
		if s := g.scopeOver(axes); g.chance(25) {
			return g.finite(g.define(s, g.combined(typ, s)).at()).text
		}
		return g.finiteInput(g.storedType(typ), axes, small).name
	}
	x := signal{part(), pick(g, "0", "0", "1.5", g.param(typ, smallValue(g.Rand, typ, 1)))}
	if roll := g.IntN(100); roll < 50 {
		x[1] = part()
	} else if roll < 60 {
		x[0], x[1] = x[1], x[0]
	}
	forth, back := "fft", "ifft"
	if g.chance(30) {
		forth, back = back, forth
	}

	roll := g.IntN(100)
	if roll < 8 {
		// Its mean makes the real part as large as the imaginary one, which nothing reads.
		re, im := g.transform(forth, typ, axes, signal{fmt.Sprintf("abs(%s) + 1", part()), "0"})
		re.otherPart, im.unread, im.undeclared, im.visible = re, true, false, false
		return
	}
	re, im := g.transform(forth, typ, axes, x)
	switch {
	case roll < 20:
		size := g.private("r", typ, axes)
		size.inexact, size.otherPart = true, size
		g.emit(size, " = "+pick(g, "sqrt(%[1]s * %[1]s + %[2]s * %[2]s)", "%[1]s * %[1]s + %[2]s * %[2]s"), re.name, im.name)
	case roll < 30:
		s := g.scopeOver(axes)
		mirrored := s.names()
		mirrored[len(leading)] = fmt.Sprintf(pick(g, "(%[1]s + %[2]s / 2) %% %[2]s", "%[2]s - 1 - %[1]s"), mirrored[len(leading)], length.name)
		shiftedRe, shiftedIm := g.complexBuffers(typ, axes)
		g.emit(shiftedRe, "%s = 0.5 * %s%s", brackets(s.names()), im.at(mirrored...).text, s.ranges())
		g.emit(shiftedIm, "%s = -0.5 * %s%s", brackets(s.names()), re.at(mirrored...).text, s.ranges())
	case roll < 42:
		gain := fmt.Sprintf("(1 + abs(%s))", g.finiteInput(typ, axes[len(leading):], 1).name)
		g.transform(back, typ, axes, signal{re.name + " * " + gain, im.name + " * " + gain})
	case roll < 52:
		// The parts come back as multiples of a quarter, and far nearer than an eighth.
		re, im = g.transform(back, typ, axes, signal{re.name, im.name})
		g.defineWhole(axes, call(typ, magnitude{bound: 12 * small}, "round(4 * %s) - round(8 * %s)", re.at(), im.at()))
	case roll < 60 && g.repeats == 1:
		re.undeclared, im.undeclared = false, false
		g.emitAll([]*buffer{re, im}, nil, fmt.Sprintf("%s(%s, %s)", pick(g, forth, back), im.name, re.name))
	}
}
