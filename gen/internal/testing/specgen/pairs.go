package specgen

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// clouds has the numbers of rows and of sources, and the length of each one's vector.
func clouds(g *generator) []int {
	if g.chance(40) {
		return []int{g.size(64, 100), g.size(64, 100), g.size(28, 67)}
	}
	return []int{g.size(16, 257), g.size(31, 513), g.size(1, 9)}
}

// allPairs reduces a function of the distance from each row to each source, which may be a temp.
func (g *generator) allPairs() {
	typ, rowDim, sourceDim := pick(g, plan.F32, plan.F32, g.numberType()), g.axes[0], g.axes[1]
	if g.chance(30) && g.sizes.of(rowDim) <= 150 {
		sourceDim = rowDim
	}
	i, j, k := index{name: g.name("i"), dim: rowDim}, index{name: g.name("j"), dim: sourceDim}, index{name: g.name("k"), dim: g.axes[2]}
	element := func(typ plan.Type, indexes ...index) expr {
		if g.chance(30) {
			slices.Reverse(indexes)
		}
		at := scope{indexes: indexes}
		return g.tame(g.convert(typ, g.array(typ, at.axes()).at(at.names()...)))
	}
	x, y := element(typ, i, k), element(typ, j, k)
	term := g.product(x, y)
	if g.chance(60) {
		term = g.product(g.sum(x, "-", y), g.sum(x, "-", y))
	}
	n := g.sizes.of(k.dim)
	term = g.summable(term, n)
	distance := call(typ, term.repeated(n), "sum(%s"+scope{}.with(k).ranges()+")", term)
	if pair := (scope{}).with(i, j); g.chance(60) && !g.inCall {
		table := g.private("t", typ, pair.axes())
		table.undeclared, table.holds = true, distance.magnitude
		g.emit(table, "%s = %s%s", brackets(pair.names()), distance.text, pair.ranges())
		g.lastStmt().defines = true
		distance = table.at(pair.names()...)
	}
	for range 1 + g.IntN(2) {
		rows, over, cond := scope{explicit: true}.with(i), []index{j}, ""
		switch roll := g.IntN(100); {
		case roll < 15 && sourceDim == rowDim:
			over[0].span = fmt.Sprintf(pick(g, "%[1]s", "%[1]s + 1", "range(%s + 1, %s)"), i.name, sourceDim.name)
		case roll < 25:
			over[0].span = g.openRange(sourceDim)
		case roll < 50:
			cond = fmt.Sprintf(pick(g, "%s != %s", "%s <= %s", "%s > %s + 5", "%[1]s < %[2]s + 9 && %[1]s >= %[2]s - 70"), j.name, i.name)
		}
		weight := element(typ, j)
		switch roll := g.IntN(100); {
		case roll < 25 && n <= 9:
			// Each component of a force.
			c := index{name: g.name("l"), dim: k.dim}
			rows, weight = rows.with(c), element(typ, j, c)
		case roll < 40:
			rows, over = scope{explicit: true}, []index{i, over[0]}
		}
		value := g.pairReduction(g.sum(distance, "+", g.product(weight, element(typ, i))), over, cond)
		if len(over) == 1 && value.typ == typ && typ.IsInteger() && g.chance(40) {
			// A second pass needs the result of the first.
			first := g.define(rows, value).at(rows.names()...)
			value = g.pairReduction(g.sum(distance, "-", first), over, cond)
		}
		g.define(rows, value)
	}
}

// pairReduction returns some reduction of body, under a condition unless that is empty.
func (g *generator) pairReduction(body expr, over []index, cond string) expr {
	clause, n := scope{indexes: over}.ranges(), g.count(scope{indexes: over}.axes())
	if cond != "" {
		clause += " if " + cond
	}
	switch roll := g.IntN(100); {
	case roll < 35 && len(over) == 1:
		return expr{text: pick(g, "argmin(", "argmax(") + body.text + clause + ")", typ: plan.I32}
	case roll < 55:
		return expr{pick(g, "min(", "max(") + body.text + clause + ")", body.typ, body.magnitude}
	}
	body = g.summable(body, n)
	return expr{"sum(" + body.text + clause + ")", body.typ, body.repeated(n)}
}
