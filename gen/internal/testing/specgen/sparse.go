package specgen

import (
	"fmt"

	"github.com/kiln/kiln/runtime/plan"
)

// transposedProduct sums a csr factor over its rows.
func (g *generator) transposedProduct() {
	rows, cols := g.axes[0], pick(g, g.axes...)
	typ := g.numberType()
	a, longest := g.matrix(g.storedType(typ), rows, cols)
	s, i := g.scopeOver([]*dim{cols}), index{name: g.name("k"), dim: rows}
	inner := scope{indexes: []index{i}, outer: g.maxPoints, reduced: true}
	j := s.indexes[0].name
	if g.chance(25) {
		inner = inner.with(s.indexes...)
	} else if g.sizes[cols] < 2000 && g.chance(25) {
		column := index{name: g.name("j"), dim: g.dim(g.name("Cols"), g.size(2, 5))}
		s, inner = s.with(column), inner.with(column)
	}
	// An entry is at most 3, and rows are seldom the longest.
	weight := 3 * min(longest*g.count([]*dim{rows}), g.maxPoints)
	x := g.summable(g.combined(typ, inner), weight)
	format := pick(g, "sum(%s * %s for %s)", "sum(%[2]s * %[1]s for %[3]s)", "sum(-%s * %s for %s)")
	value := expr{fmt.Sprintf(format, a.at(i.name, j).text, x.text, i.name), typ, x.repeated(weight)}
	if g.chance(30) {
		value = g.sum(value, "+", g.leaf(typ, s))
	}
	s.explicit = true
	g.define(s, value)
}

// storedReduction is any reduction over the entries of each row of a csr buffer.
func (g *generator) storedReduction() {
	rows, cols := g.axes[0], pick(g, g.axes...)
	a, longest := g.matrix(g.storedType(g.numberType()), rows, cols)
	s := g.scopeOver([]*dim{rows})
	s.explicit = true
	row := s.indexes[0].name
	if g.chance(15) {
		row = g.keys(s.axes(), rows, 0).at(row).text
	}
	j := index{name: g.name("k"), dim: cols, span: fmt.Sprintf("stored(%s, %s)", a.name, row)}
	inner := scope{indexes: []index{j}, outer: g.maxPoints, reduced: true}
	// This dim tells the reduction how many terms it may have.
	entries := &dim{}
	g.sizes[entries] = longest
	value := g.reduceBody(g.valueType(), inner, []index{{j.name, entries, j.span}}, func(typ plan.Type) expr {
		entry := g.convert(typ, a.at(row, j.name))
		switch x := g.element(typ, inner); {
		case typ == plan.Bool:
			return call(typ, magnitude{}, "(%s != %s)", entry, x)
		case g.chance(15):
			return pick(g, entry, x)
		case g.chance(30):
			return g.product(entry, g.sum(x, "+", entry))
		default:
			return g.sum(g.sum(entry, "+", x), "-", g.leaf(typ, inner.with(s.indexes...)))
		}
	})
	if value.typ != plan.Bool && g.chance(30) {
		// A relaxation in place, as of distances in a graph.
		if b := g.array(value.typ, s.axes()); b.typ.Value() == value.typ {
			b.undeclared = false
			g.emit(b, "%s min= %s%s", brackets(s.names()), g.replace(b, value).text, s.ranges())
			return
		}
	}
	g.define(s, value)
}
