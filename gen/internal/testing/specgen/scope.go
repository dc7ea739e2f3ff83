package specgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// An index stays inside its dim.
type index struct {
	name string
	dim  *dim
	// span is its range, if not all of dim.
	span string
}

// A scope is what an expression may use, and how often it is evaluated.
type scope struct {
	indexes []index
	// outer multiplies the points of indexes, for those of the statement that the expression may not use.
	outer int
	// whole says that arrays are named without subscripts, and broadcast.
	whole bool
	// explicit says that the indexes subscript axes of other extents, so their ranges must be written.
	explicit bool
	// reduced keeps func loops out, since lavapipe would count their passes against the reduction's.
	reduced bool
}

func (g *generator) scopeOver(axes []*dim) scope {
	var s scope
	for _, d := range axes {
		s = s.with(index{name: g.name("ijlm"[len(s.indexes)%4:][:1]), dim: d})
	}
	return s
}

func (s scope) with(indexes ...index) scope {
	s.indexes = slices.Concat(s.indexes, indexes)
	return s
}

func (s scope) axes() []*dim { return convertAll(s.indexes, func(i index) *dim { return i.dim }) }

func (s scope) names() []string { return convertAll(s.indexes, func(i index) string { return i.name }) }

// position returns the number of a point in row-major order.
func (s scope) position() string {
	flat := "0"
	for _, i := range s.indexes {
		flat = fmt.Sprintf("(%s * %s + %s)", flat, i.dim.name, i.name)
	}
	return flat
}

func (g *generator) points(s scope) int { return g.count(s.axes()) * max(s.outer, 1) }

// ranges returns the clause that introduces the indexes.
func (s scope) ranges() string {
	if len(s.indexes) == 0 {
		return ""
	}
	return " for " + strings.Join(convertAll(s.indexes, func(i index) string {
		if i.span == "" {
			return i.name + " in " + i.dim.name
		}
		return i.name + " in " + i.span
	}), ", ")
}

func brackets(subscripts []string) string {
	if len(subscripts) == 0 {
		return ""
	}
	return "[" + strings.Join(subscripts, ", ") + "]"
}

func (b *buffer) at(subscripts ...string) expr {
	return expr{b.name + brackets(subscripts), b.typ.Value(), b.holds}
}

// leaf returns a value that is not a constant, since constants have rules of their own for overflow.
func (g *generator) leaf(typ plan.Type, s scope) expr {
	switch roll := g.IntN(100); {
	case roll < 8 && len(s.indexes) > 0 && !s.whole:
		i := pick(g, s.indexes...)
		return g.convert(typ, expr{text: i.name, typ: plan.I32})
	case roll < 14:
		return expr{g.param(typ, smallValue(g.Rand, typ, 1)), typ, magnitude{small, 1}}
	case roll < 26 && len(g.passes) > 0:
		return g.convert(typ, expr{text: pick(g, g.passes...), typ: plan.I32})
	}
	readable := filter(g.pool, func(b *buffer) bool { return g.reaches(s, b) })
	if len(readable) == 0 || g.chance(15) {
		axes := s.axes()
		if len(axes) > 1 && g.chance(40) {
			axes = axes[g.IntN(len(axes)):]
		}
		return g.load(g.input(typ, g.fit(axes)), s)
	}
	return g.convert(typ, g.load(g.recent(readable), s))
}

// reaches reports whether b is worth reading in s, and can be without a fault.
func (g *generator) reaches(s scope, b *buffer) bool {
	axes := s.axes()
	if s.whole {
		return len(b.axes) <= len(axes) && slices.Equal(b.axes, axes[len(axes)-len(b.axes):])
	}
	return !slices.ContainsFunc(b.axes, func(d *dim) bool {
		return !slices.Contains(axes, d) && (g.sizes.of(d) == 0 && b.boundary == "" || g.chance(70))
	})
}

// load reads b somewhere that depends on the indexes of s.
func (g *generator) load(b *buffer, s scope) expr {
	if s.whole {
		return b.at()
	}
	var subscripts, guards, taken []string
	for _, d := range b.axes {
		matching := filter(s.indexes, func(i index) bool { return i.dim == d })
		if unused := filter(matching, func(i index) bool { return !slices.Contains(taken, i.name) }); len(unused) > 0 {
			matching = unused
		}
		var at string
		switch roll := g.IntN(100); {
		case len(matching) == 0 || roll < 5:
			at = g.gather(b, d, s)
		default:
			i := pick(g, matching...).name
			at, taken = i, append(taken, i)
			switch {
			case b.boundary != "" && roll < 50:
				at = fmt.Sprintf(pick(g, "%s - 1", "%s + 1", "%s + 2", "%s - 3", "%s + 11", "2 * %s - 1"), i)
			case roll >= 95:
				at = fmt.Sprintf("%s - 1 - %s", d.name, i)
			case roll >= 92:
				at = i + " / 2"
			case roll >= 89:
				at, guards = i+" - 1", append(guards, i+" > 0")
			case roll >= 86:
				at, guards = i+" + 2", append(guards, fmt.Sprintf("%s + 2 < %s", i, d.name))
			}
		}
		subscripts = append(subscripts, at)
	}
	e := b.at(subscripts...)
	switch guard := strings.Join(guards, " && "); {
	case guard == "":
	case e.typ == plan.Bool:
		e.text = fmt.Sprintf("(%s && %s)", guard, e.text)
	default:
		e.text = fmt.Sprintf("select(%s, %s, 1)", guard, e.text)
	}
	return e
}

// gather returns a subscript on the axis d of b that is not an index. If d is empty and b has no boundary, s has no points.
func (g *generator) gather(b *buffer, d *dim, s scope) string {
	if (len(s.indexes) == 0 || g.chance(25)) && (g.sizes.of(d) > 0 || b.boundary != "") {
		return pick(g, "0", d.name+" - 1", fmt.Sprintf("%s / 2", d.name))
	}
	margin := 0
	if b.boundary != "" {
		margin = 9
	}
	i := s.indexes[len(s.indexes)-1]
	if g.sizes.of(d) == 0 && margin == 0 {
		i = filter(s.indexes, func(i index) bool { return i.dim == d })[0]
	}
	return g.keys([]*dim{i.dim}, d, margin).at(i.name).text
}
