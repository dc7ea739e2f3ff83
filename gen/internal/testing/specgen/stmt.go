package specgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// array picks a buffer of the pool with exactly these axes, or adds one.
func (g *generator) array(typ plan.Type, axes []*dim) *buffer {
	if same := filter(g.pool, func(b *buffer) bool { return slices.Equal(b.axes, axes) }); len(same) > 0 && g.chance(80) {
		return g.recent(same)
	}
	return g.input(typ, axes)
}

// element reads an array at the indexes of s, as a typ.
func (g *generator) element(typ plan.Type, s scope) expr {
	indexes := slices.Clone(s.indexes)
	// Reading along the theme's order makes a reduction run over rows, columns or the middle, as its indexes fall.
	slices.SortStableFunc(indexes, func(a, b index) int { return slices.Index(g.dims, a.dim) - slices.Index(g.dims, b.dim) })
	sorted := scope{indexes: indexes[len(indexes)-len(g.fit(scope{indexes: indexes}.axes())):]}
	return g.convert(typ, g.array(typ, sorted.axes()).at(sorted.names()...))
}

func (g *generator) emit(target *buffer, format string, args ...any) {
	rest := fmt.Sprintf(format, args...)
	g.stmts = append(g.stmts, stmt{targets: []*buffer{target}, text: target.name + rest, reads: rest})
}

// emitAll adds a statement that assigns value, with any ranges, to several targets at the same subscripts.
func (g *generator) emitAll(targets []*buffer, subscripts []string, value string) {
	left := convertAll(targets, func(b *buffer) string { return b.at(subscripts...).text })
	g.stmts = append(g.stmts, stmt{targets: targets, text: strings.Join(left, ", ") + " = " + value, reads: brackets(subscripts) + value})
}

func (g *generator) lastStmt() *stmt { return &g.stmts[len(g.stmts)-1] }

// writtenOut gives the last statement's equivalent without the forms of reuse. Statements are separated by "; ".
func (g *generator) writtenOut(format string, args ...any) {
	g.lastStmt().plain = fmt.Sprintf(format, args...)
}

// result adds a buffer to the pool that is about to be assigned whole.
func (g *generator) result(typ plan.Type, m magnitude, axes []*dim) *buffer {
	b := g.shared("v", typ, axes)
	b.undeclared = b.typ == typ && b.boundary == "" && g.chance(70)
	b.store(m)
	return b
}

// defineWhole assigns a whole-array expression to a new buffer in the pool.
func (g *generator) defineWhole(axes []*dim, value expr) *buffer {
	b := g.result(value.typ, value.magnitude, axes)
	g.emit(b, " = %s", value.text)
	g.lastStmt().defines = true
	return b
}

// define assigns value to the whole of a new buffer in the pool.
func (g *generator) define(s scope, value expr) *buffer {
	b, ranges := g.result(value.typ, value.magnitude, s.axes()), s.ranges()
	if !b.undeclared && !s.explicit && !g.inCall && g.chance(70) {
		ranges = ""
	}
	g.emit(b, "%s = %s%s", brackets(s.names()), value.text, ranges)
	g.lastStmt().defines = true
	return b
}

// store notes that b may hold floats of magnitude m, after rounding to its type.
func (b *buffer) store(m magnitude) {
	if b.typ.Size() == 2 && m.bound > small {
		m.bound *= 1 + 1.0/128
	}
	b.holds = b.holds.or(m)
}

func (g *generator) assign() {
	s := g.scopeOver(g.shape())
	g.define(s, g.combined(g.valueType(), s))
}

// combined returns a random expression that depends on every index of s.
func (g *generator) combined(typ plan.Type, s scope) expr {
	e := g.expr(typ, s, 1+g.IntN(2))
	if typ == plan.Bool || g.chance(35) {
		return e
	}
	return g.sum(g.element(typ, s), pick(g, "+", "-"), e)
}

func (g *generator) wholeArrays() {
	s := g.scopeOver(g.shape())
	s.whole = true
	typ := g.numberType()
	value := g.sum(g.convert(typ, g.array(typ, s.axes()).at()), "+", g.expr(typ, s, 2))
	b := g.shared("v", typ, s.axes())
	b.store(value.magnitude)
	g.emit(b, " = %s", value.text)
}

func (g *generator) transpose() {
	s := g.scopeOver([]*dim{g.axes[1], g.axes[0]})
	typ := g.numberType()
	value := g.element(typ, s)
	if g.chance(50) {
		value = g.sum(value, "+", g.expr(typ, s, 1))
	}
	g.define(s, value)
}

// reduceAxes reduces an array over the axes that reduced picks, and maybe uses the result over the whole array.
func (g *generator) reduceAxes(axes []*dim, reduced func(axis int) bool) {
	var kept scope
	var over []index
	for axis, i := range g.scopeOver(axes).indexes {
		if reduced(axis) {
			over = append(over, i)
		} else {
			kept = kept.with(i)
		}
	}
	if len(over) == 1 && g.chance(25) {
		over[0].span = g.openRange(over[0].dim)
	}
	typ := g.valueType()
	result := g.define(kept, g.reduce(typ, kept, over, 1+g.IntN(2)))
	if typ != plan.Bool && g.chance(50) {
		whole := g.scopeOver(axes)
		var at []string
		for axis, i := range whole.indexes {
			if !reduced(axis) {
				at = append(at, i.name)
			}
		}
		g.define(whole, g.sum(g.element(typ, whole), "-", result.at(at...)))
	}
}

// openRange returns a range within d whose end a param or a buffer gives.
func (g *generator) openRange(d *dim) string {
	size := g.sizes.of(d)
	end := pick(g, -1, 1, size, size, g.IntN(size+1), g.IntN(size+1))
	name := g.param(plan.I32, tensor.FromInt(plan.I32, int64(end)))
	if g.chance(60) {
		name = g.integers(plan.I32, nil, func(*rand.Rand, sizes, int) []int { return []int{end} }).name
	}
	return fmt.Sprintf(pick(g, "min(%s, %s)", "range(3, min(%s, %s))", "range(max(%s, 0) / 8, %s)"), name, d.name)
}

func (g *generator) rowReduction() {
	axes := g.fit(g.axes)
	g.reduceAxes(axes, func(axis int) bool { return axis == len(axes)-1 })
}

func (g *generator) reduction() {
	axes := g.shape()
	mask := pick(g, 1, 1+g.IntN(1<<len(axes)-1))
	g.reduceAxes(axes, func(axis int) bool { return mask>>axis&1 == 1 })
}

func (g *generator) wholeReduction() {
	axes := g.shape()
	if g.chance(60) {
		g.reduceAxes(axes, func(int) bool { return true })
		return
	}
	typ, n := g.numberType(), g.count(axes)
	e := g.summable(g.convert(typ, g.array(typ, axes).at()), n)
	g.define(scope{}, call(typ, e.repeated(n), pick(g, "sum", "sum", "min", "max")+"(%s)", e))
}

// accumulate picks an operator with which up to hits values meet in an element of b, and adapts value to it.
func (g *generator) accumulate(b *buffer, value expr, hits int) (op string, _ expr) {
	switch {
	case b.typ == plan.Bool:
		return pick(g, "|=", "&=", "^="), value
	case g.chance(8):
		return "*=", g.factor(value)
	case b.typ.IsInteger():
		return pick(g, "+=", "+=", "+=", "-=", "|=", "&=", "^=", "min=", "max="), value
	}
	// Inside a loop, statements before this one have relied on what b holds, unless it is new.
	if fresh := !slices.Contains(g.pool, b); (g.repeats == 1 || fresh) && g.chance(65) {
		value = g.summable(value, 2*hits*g.repeats)
		if sum := b.holds.plus(value.repeated(hits * g.repeats)); sum.exactIn(value.typ) {
			b.store(sum)
			return pick(g, "+=", "+=", "-="), value
		}
	}
	return pick(g, "min=", "max="), g.replace(b, value)
}

// replace adapts a value that takes the place of an element of b.
func (g *generator) replace(b *buffer, value expr) expr {
	if g.repeats > 1 || !b.holds.or(value.magnitude).exactIn(value.typ) {
		value = g.tame(value)
	}
	b.store(value.magnitude)
	return value
}

func (g *generator) condition(s scope) string {
	if g.chance(75) {
		return ""
	}
	return " if " + g.expr(plan.Bool, s, 1).text
}

// update changes all or part of a buffer, often from its own other elements.
func (g *generator) update() {
	if len(g.pool) == 0 || g.chance(10) {
		g.input(g.valueType(), g.shape())
	}
	b := g.recent(g.pool)
	var s scope
	var subscripts []string
	for _, i := range g.scopeOver(b.axes).indexes {
		last := i.dim.name + " - 1"
		switch roll := g.IntN(100); {
		case roll < 12 && g.sizes.of(i.dim) > 0:
			rows := []string{"0", last, fmt.Sprintf("min(%s, %s)", g.param(plan.I32, g.Uint64N(9)), last)}
			for _, pass := range g.passes {
				rows = append(rows, pass+" % "+i.dim.name)
			}
			subscripts = append(subscripts, pick(g, rows...))
			continue
		case roll < 22:
			i.span = pick(g, "range(1, "+last+")", i.dim.name+" / 2", fmt.Sprintf("min(%s, %s)", g.param(plan.I32, g.Uint64N(70)), i.dim.name))
		}
		at := i.name
		if i.span == "" && g.chance(10) {
			at = last + " - " + i.name
		} else if i.span == "" && g.chance(5) {
			at, i.span = "2 * "+i.name+" + 1", i.dim.name+" / 2"
		}
		s, subscripts = s.with(i), append(subscripts, at)
	}
	b.undeclared = false

	typ := b.typ.Value()
	value := g.expr(typ, s, 1)
	if len(s.indexes) == len(b.axes) && typ != plan.Bool && g.chance(60) {
		value = g.sum(g.elsewhere(b, s), "+", value)
	}
	cond, op := g.condition(s), "="
	if g.chance(50) {
		op, value = g.accumulate(b, value, 1)
	} else {
		value = g.replace(b, value)
	}
	g.emit(b, "%s %s %s%s%s", brackets(subscripts), op, value.text, s.ranges(), cond)
}

// elsewhere reads b at an element that another point of s writes.
func (g *generator) elsewhere(b *buffer, s scope) expr {
	subscripts := s.names()
	switch n := len(subscripts); {
	case n == 0:
	case n == 2 && b.axes[0] == b.axes[1] && g.chance(50):
		slices.Reverse(subscripts)
	case g.chance(50):
		axis := g.IntN(n)
		subscripts[axis] = b.axes[axis].name + " - 1 - " + subscripts[axis]
	default:
		g.bound(b)
		subscripts[g.IntN(n)] += pick(g, " - 1", " + 1", " + 4")
	}
	return b.at(subscripts...)
}

func (g *generator) scatter() {
	s := g.scopeOver(g.shape())
	typ := g.valueType()
	value, cond := g.combined(typ, s), g.condition(s)
	bins := g.dim(g.name("Bins"), pick(g, 1, 3, 17, 256, 1000, 5000, 70001))
	last := s.indexes[len(s.indexes)-1]
	axes, subscripts := []*dim{bins}, []string{""}
	oneElement := false
	switch roll := g.IntN(100); {
	case roll < 8:
		axes, subscripts = nil, nil
	case roll < 18:
		subscripts[0], oneElement = pick(g, "0", bins.name+" - 1"), true
	case roll < 28:
		axes, subscripts = []*dim{last.dim}, []string{pick(g, last.name, last.name+" / 3")}
	case roll < 45:
		subscripts[0] = fmt.Sprintf("mod(%s, %s)", g.expr(plan.I32, s, 1).text, bins.name)
	case roll < 58:
		key := g.keys(s.axes(), bins, 3).at(s.names()...)
		subscripts[0], cond = key.text, fmt.Sprintf(" if %s >= 0 && i32(%[1]s) < %s", key.text, bins.name)
	case roll < 72 && len(s.indexes) > 1 && g.count([]*dim{bins, last.dim}) <= g.maxPoints:
		first := s.indexes[0]
		axes, subscripts = append(axes, last.dim), []string{g.keys([]*dim{first.dim}, bins, 0).at(first.name).text, last.name}
	default:
		subscripts[0] = g.keys(s.axes(), bins, 0).at(s.names()...).text
	}
	b := g.private("v", g.storedType(typ), axes)
	op, value := g.accumulate(b, value, g.points(s))
	// Were one element all that it held, a later update from its neighbours would be refused as a recurrence.
	b.input = op == "*=" || op == "&=" || g.chance(30) || oneElement
	g.emit(b, "%s %s %s%s%s", brackets(subscripts), op, value.text, s.ranges(), cond)
	g.pool = append(g.pool, b)
}

// permutation scatters with =, to targets that do not collide.
func (g *generator) permutation() {
	axes := g.shape()
	s, b := g.scopeOver(axes), g.array(g.valueType(), axes)
	order := g.integers(plan.I32, axes[:1], func(r *rand.Rand, _ sizes, n int) []int { return r.Perm(n) })
	subscripts := s.names()
	subscripts[0] = order.at(subscripts[0]).text
	value, cond := g.combined(b.typ.Value(), s), g.condition(s)
	g.emit(b, "%s = %s%s%s", brackets(subscripts), g.replace(b, value).text, s.ranges(), cond)
}

func (g *generator) scan() {
	s := g.scopeOver(g.shape())
	axis := pick(g, len(s.indexes)-1, g.IntN(len(s.indexes)))
	along := s.indexes[axis]
	k := index{name: g.name("k"), dim: along.dim}
	k.span = fmt.Sprintf(pick(g, "%[1]s", "%[1]s + 1", "%[1]s + 1", "range(%[1]s, %[2]s)", "range(%[1]s + 1, %[2]s)",
		"%[1]s / 2", "min(3 * %[1]s + 1, %[2]s)", "range(%[1]s / 3, %[2]s)"), along.name, k.dim.name)
	others := scope{indexes: slices.Delete(slices.Clone(s.indexes), axis, axis+1)}
	typ := g.valueType()
	value := g.reduce(typ, others, []index{k}, g.IntN(2))
	if typ != plan.Bool && g.chance(25) {
		value = g.sum(value, "-", g.leaf(typ, s))
	}
	g.define(s, value)
}

func (g *generator) compaction() {
	s := g.scopeOver([]*dim{pick(g, g.axes...)})
	i, n := s.indexes[0].name, s.indexes[0].dim.name
	typ := g.numberType()
	keep, value := g.expr(plan.Bool, s, 1), g.expr(typ, s, g.IntN(2))
	hit, place := g.private("hit", plan.Bool, s.axes()), g.private("place", plan.I32, s.axes())
	hit.undeclared, place.undeclared = true, true
	g.emit(hit, "[%s] = %s%s", i, keep.text, s.ranges())
	g.emit(place, "[%s] = count(%s[k] for k in %[1]s) for %[1]s in %[3]s", i, hit.name, n)
	kept := g.shared("v", typ, s.axes())
	kept.store(value.magnitude)
	g.emit(kept, "[%s] = %s%s if %s", place.at(i).text, value.text, s.ranges(), hit.at(i).text)
}

func (g *generator) segments() {
	of, groups := pick(g, g.axes...), g.dim(g.name("Groups"), g.size(1, 1025))
	s, starts := g.scopeOver([]*dim{groups}), g.starts(groups, of)
	s.explicit = true
	k := index{g.name("k"), of, fmt.Sprintf("range(%s[%s], %[1]s[%[2]s + 1])", starts.name, s.indexes[0].name)}
	g.define(s, g.reduce(g.valueType(), scope{}, []index{k}, g.IntN(2)))
}

func (g *generator) sparseProduct() {
	rows, cols := g.axes[0], pick(g, g.axes...)
	typ := g.numberType()
	a, longest := g.matrix(g.storedType(typ), rows, cols)
	s, j := g.scopeOver([]*dim{rows}), index{name: g.name("k"), dim: cols}
	// Its size keeps other reductions out of the body.
	inner := scope{indexes: []index{j}, outer: g.maxPoints, reduced: true}
	if g.sizes[rows] < 2000 && g.chance(20) {
		column := index{name: g.name("j"), dim: g.dim(g.name("Cols"), g.size(2, 5))}
		s, inner = s.with(column), inner.with(column)
	}
	i, x := s.indexes[0].name, g.summable(g.combined(typ, inner), small*longest)
	value := expr{fmt.Sprintf("sum(%s * %s for %s)", a.at(i, j.name).text, x.text, j.name), typ, x.repeated(small * longest)}
	if rows == cols && g.chance(40) {
		value = g.sum(value, "-", call(typ, a.holds.repeated(longest), "%s", a.at(i, i)))
	}
	g.define(s, value)
}

func (g *generator) faultAtPoint() {
	g.fault(pick(g, "[%[1]s] = %[2]s[%[3]s - 1]", "[%[3]s - 1] += %[2]s[%[1]s]", "[%[1]s] = %[2]s[%[1]s] / %[3]s"))
}

// fault adds a statement that fails at one point, whose value reaches a result. Its format takes an index, an input,
// a key that is 0 at that point or, if the format subtracts 1 from it, past the end, the target, the dim and all the keys.
func (g *generator) fault(format string) {
	s := g.scopeOver([]*dim{pick(g, g.axes...)})
	i, axis := s.indexes[0].name, s.indexes[0].dim
	past := g.chance(50) && strings.Contains(format, "%[3]s - 1")
	keys := g.integers(plan.I32, s.axes(), func(r *rand.Rand, _ sizes, n int) []int {
		keys := convertAll(r.Perm(n), func(key int) int { return key + 1 })
		bad := r.IntN(n)
		if keys[bad] = 0; past {
			keys[bad] = n + 1
		}
		return keys
	})
	source, result := g.private("x", plan.I32, s.axes()), g.private("v", plan.I32, s.axes())
	source.fill = func(_ *rand.Rand, s sizes) *tensor.Tensor {
		return tensor.Of(plan.I32, slices.Repeat([]uint64{7}, s.of(axis)))
	}
	if strings.Contains(format, "%[4]s") {
		result.boundary = "zero"
	}
	g.emit(result, format, i, source.name, keys.at(i).text, result.name, axis.name, keys.name)
}
