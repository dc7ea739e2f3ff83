package specgen

import (
	"fmt"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/plan"
)

// endless never reaches 1 from 0, so a loop that runs where a guard or an extent should stop it passes lavapipe's cap.
const endless = "endless(at): |\n  steps = 0\n  for turn in 1000000 while at != 1 {\n    at = select(at % 2 == 0, at / 2, at + 1)\n    steps += 1\n  }\n  steps"

// guardedLoop calls endless on data with zeros, which each kind of guard must skip.
func (g *generator) guardedLoop() {
	axes := g.shape()
	for g.count(axes) > g.maxPoints/32 && len(axes) > 0 {
		axes = axes[1:]
	}
	s, least := g.scopeOver(axes), g.IntN(2)
	start := g.integers(plan.I32, axes, func(r *rand.Rand, _ sizes, n int) []int {
		return convertAll(make([]int, n), func(int) int { return least + r.IntN(9) })
	}).at(s.names()...)
	guarded := func(format string) expr { return call(plan.I32, magnitude{}, format, start) }
	switch roll := g.IntN(100); {
	case roll < 25 && len(axes) > 0:
		last := len(axes) - 1
		g.define(scope{indexes: s.indexes[:last]}, guarded("sum(endless(%[1]s)"+scope{indexes: s.indexes[last:]}.ranges()+" if %[1]s > 0)"))
	case least > 0:
		g.define(s, guarded("endless(%s)"))
	case roll < 50:
		g.emit(g.shared("v", plan.I32, axes), "%s = endless(%s)%s if %[2]s > 0", brackets(s.names()), start.text, s.ranges())
	default:
		g.define(s, guarded(pick(g, "select(%[1]s > 0, endless(%[1]s), -1)", "i32(%[1]s == 0 || endless(%[1]s) > 2)", "i32(%[1]s != 0 && endless(%[1]s) > 2)")))
	}
}

// ragged reduces rows up to lengths in a buffer, or all up to one length. A guard skips the lengths that are far too long.
func (g *generator) ragged() {
	s, k := g.scopeOver(g.fit(g.axes)), index{name: g.name("k")}
	s, k.dim = scope{indexes: s.indexes[:len(s.indexes)-1], explicit: true}, s.axes()[len(s.indexes)-1]
	by := scope{indexes: s.indexes[:g.IntN(len(s.indexes)+1)]}
	length := g.integers(plan.I32, by.axes(), func(r *rand.Rand, s sizes, n int) []int {
		return convertAll(make([]int, n), func(int) int { return []int{2_000_000_000, s.of(k.dim), r.IntN(s.of(k.dim)+2) - 1}[min(r.IntN(6), 2)] })
	}).at(by.names()...).text
	k.span = fmt.Sprintf(pick(g, "%s", "%s", "range(2, %s)", "range(max(%s, 0) / 2, %[1]s)"), length)
	typ, fits := g.numberType(), length+" <= "+k.dim.name
	value := g.reduce(typ, s, []index{k}, g.IntN(2))
	if g.chance(40) {
		s = s.with(index{name: g.name("j"), dim: k.dim})
		value = g.sum(g.element(typ, s), "-", value)
	}
	if g.chance(60) {
		g.define(s, expr{fmt.Sprintf("select(%s, %s, 1)", fits, value.text), typ, value.or(magnitude{bound: 1})})
		return
	}
	b := g.shared("v", typ, s.axes())
	g.emit(b, "%s = %s%s if %s", brackets(s.names()), g.replace(b, value).text, s.ranges(), fits)
}

// slice sets one row, column, diagonal or element of a buffer from others of it, as eliminations and wavefronts do.
func (g *generator) slice() {
	axes := []*dim{pick(g, g.axes...), pick(g, g.axes...)}
	if g.count(axes) > g.maxPoints || g.sizes.of(axes[0])*g.sizes.of(axes[1]) == 0 {
		g.update()
		return
	}
	b := g.array(g.numberType(), axes)
	if b.typ == plan.Bool {
		b = g.input(g.numberType(), axes)
	}
	b.undeclared = false
	somewhere := func(d *dim) string {
		places := append([]string{g.param(plan.I32, g.Uint64N(uint64(g.sizes.of(d))))}, g.passes...)
		return pick(g, places...) + " % " + d.name
	}
	along := g.IntN(2)
	s := g.scopeOver(axes[along : along+1])
	i := s.indexes[0].name
	to, from := []string{somewhere(axes[0]), somewhere(axes[1])}, []string{somewhere(axes[0]), somewhere(axes[1])}
	switch g.IntN(5) {
	case 0:
		s = scope{}
	case 1:
		to[along], from[along] = i, pick(g, from[along], axes[along].name+" - 1 - "+i)
	case 2:
		diagonal := to[1-along]
		s.indexes[0].span = fmt.Sprintf("min(%s + 1, %s)", diagonal, axes[along].name)
		to[along], to[1-along] = i, diagonal+" - "+i
		from[along], from[1-along] = to[along]+pick(g, "", " - 1"), to[1-along]+pick(g, "", " - 1", " + 1")
		g.bound(b)
	default:
		to[along], from[along] = i, i
	}
	value := g.replace(b, g.sum(b.at(from...), "+", g.leaf(b.typ.Value(), s)))
	g.emit(b, "%s = %s%s%s", brackets(to), value.text, s.ranges(), g.condition(s))
}
