package specgen

import (
	"fmt"
	"math"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// The optimiser reasons about indexes as about whole numbers, but they wrap. These forms make them do so.

var extremes = []int64{math.MaxInt32, math.MaxInt32 - 1, math.MaxInt32 - 7, math.MinInt32, math.MinInt32 + 1, math.MinInt32 + 8,
	1 << 30, 1<<30 + 1, -1 << 30, 1 << 16, 1000000007}

// extreme returns a constant other than 0 that is small or huge.
func (g *generator) extreme() int64 {
	if g.chance(45) {
		return pick(g, extremes...)
	}
	return pick[int64](g, -4, -2, -1, 1, 1, 2, 3, 4, 8)
}

// arithmetic returns an i32 expression of the indexes of s, dims and params.
func (g *generator) arithmetic(s scope, depth int) string {
	if depth <= 0 && g.chance(15) {
		return g.param(plan.I32, tensor.FromInt(plan.I32, g.extreme()))
	} else if depth <= 0 {
		return pick(g, s.indexes...).name
	}
	a, constant := g.arithmetic(s, depth-1), fmt.Sprintf("(%d)", g.extreme())
	b := constant
	if g.chance(30) {
		b = g.arithmetic(s, depth-2)
	} else if g.chance(15) {
		b = pick(g, g.axes...).name
	}
	switch roll := g.IntN(100); {
	case roll < 70:
		return fmt.Sprintf(pick(g, "(%s + %s)", "(%s + %s)", "(%s - %s)", "(%[2]s - %[1]s)", "(%s * %s)", "min(%s, %s)", "max(%s, %s)"), a, b)
	case roll < 86:
		return fmt.Sprintf(pick(g, "(%s / %s)", "(%s %% %s)", "mod(%s, %s)", "(%s & %s)"), a, constant)
	case roll < 89:
		return pick(g, "abs(", "(-") + a + ")"
	case roll < 93:
		return fmt.Sprintf(pick(g, "(%s >> %d)", "(%s << %d)"), a, g.IntN(33))
	}
	return fmt.Sprintf("select(%s, %s, %s)", g.comparison(s, depth-1), a, b)
}

func (g *generator) comparison(s scope, depth int) string {
	other := fmt.Sprint(g.extreme())
	if g.chance(50) {
		other = g.arithmetic(s, depth-1)
	}
	return g.arithmetic(s, depth) + pick(g, " < ", " <= ", " > ", " >= ", " == ", " != ") + other
}

// wrapping uses such expressions as values, subscripts, guards and bounds.
func (g *generator) wrapping() {
	axis := pick(g, g.axes...)
	if g.count([]*dim{axis, axis}) > g.maxPoints {
		axis = g.dim(g.name("Short"), g.size(1, 100))
	}
	for range 4 {
		s, k := g.scopeOver([]*dim{axis}), index{name: g.name("k"), dim: axis}
		s.explicit = true
		x, depth := g.input(plan.I32, s.axes()), 1+g.IntN(3)
		e, over := g.arithmetic(s, depth), scope{indexes: []index{k}}
		inside := fmt.Sprintf("%s >= 0 && %[1]s < %s", e, axis.name)
		switch g.IntN(9) {
		case 0:
		case 1, 2:
			e = g.bound(x).at(e).text
		case 3:
			e = fmt.Sprintf("select(%s, %s, -1)", inside, x.at(e).text)
		case 4:
			g.emit(g.private("v", plan.I32, s.axes()), "[%s] += %s%s if %s", e, s.indexes[0].name, s.ranges(), inside)
			continue
		case 5:
			e = fmt.Sprintf("sum(%s%s)", g.bound(x).at(g.arithmetic(s.with(k), depth)).text, over.ranges())
		case 6:
			e = fmt.Sprintf("sum(%s%s if %s)", x.at(k.name).text, over.ranges(), g.comparison(s.with(k), min(depth, 2)))
		case 7:
			e = fmt.Sprintf("sum(%s for %s in range(%s, min(%[3]s, 2147483000) + %d))", g.bound(x).at(k.name).text, k.name, e, g.IntN(50))
		default:
			e = fmt.Sprintf("residues(%s)", e)
		}
		g.define(s, expr{text: e, typ: plan.I32})
	}
}

// residues loops from its argument, and divides an index whose sign that decides.
const residues = "residues(first): |\n  total = 0\n  for turn in range(first, min(first, 2147483000) + 5) {\n    total += mod(turn, 7) + turn / 3\n  }\n  total"
