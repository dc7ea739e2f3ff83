package specgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// longestRecurrence keeps a row that one invocation walks within the passes that older lavapipes allow its loops.
const longestRecurrence = 20_011

// A recurrence is a statement being drawn. Its targets stay out of the pool until it is done, since it may read them only along its index.
type recurrence struct {
	*generator
	scope
	// subscripts are the targets', and place is the format of the one at axis, which is ordered. A fold has none for it.
	subscripts []string
	axis       int
	place      string
	// along is the position of the ordered index in the scope. It stays inside the dim length, and below end.
	along    int
	length   *dim
	end      string
	reversed bool
	// first is the number of points that its range must leave out, for reads of targets without a boundary.
	first   int
	shape   []*dim
	targets []*buffer
	// fresh says that the targets are new, so that what they held before does not matter.
	fresh bool
}

func (g *generator) newRecurrence() *recurrence {
	axes := g.rowShape()
	axis := pick(g, len(axes)-1, len(axes)-1, g.IntN(len(axes)))
	if g.sizes.of(axes[axis]) > longestRecurrence+1 {
		axes, axis = []*dim{g.dim(g.name("Short"), g.size(1, 1025))}, 0
	} else if len(axes) > 1 && g.chance(25) {
		axes, axis = slices.Clone(axes), len(axes)-1-axis
		slices.Reverse(axes)
	}
	r := &recurrence{generator: g, shape: axes, axis: axis, length: axes[axis], reversed: g.chance(35), fresh: true}
	// Funcs' loops are kept out and reductions short, since their passes count against the row's.
	r.reduced = true
	r.outer = max(g.maxPoints/longestRecurrence, 1)
	for at, i := range g.scopeOver(axes).indexes {
		switch roll := g.IntN(100); {
		case at == axis:
			r.along, r.scope = len(r.indexes), r.with(i)
			r.placeSteps(i.name)
			continue
		case roll < 5 && g.sizes.of(i.dim) > 0:
			r.subscripts = append(r.subscripts, pick(g, "0", i.dim.name+" - 1"))
			continue
		case roll < 12:
			i.span = pick(g, "range(1, "+i.dim.name+")", i.dim.name+" / 2", "range(0, "+i.dim.name+", 3)")
		case roll < 17:
			i.span = i.dim.name + " / 2"
			r.scope, r.subscripts = r.with(i), append(r.subscripts, pick(g, "2 * "+i.name+" + 1", i.dim.name+" - 1 - "+i.name))
			continue
		}
		r.scope, r.subscripts = r.with(i), append(r.subscripts, i.name)
	}
	return r
}

// placeSteps picks the subscript at which step t writes, if any.
func (r *recurrence) placeSteps(t string) {
	n := r.length.name
	r.place, r.end = "%s", n
	switch roll := r.IntN(100); {
	case roll < 12:
		r.place, r.shape = "", slices.Delete(slices.Clone(r.shape), r.axis, r.axis+1)
		return
	case roll < 19:
		r.place, r.end = "%s + 1", n+" - 1"
	case roll < 24:
		r.place = n + " - 1 - %s"
	case roll < 29:
		r.place, r.end = "2 * %s", n+" / 2"
	}
	r.subscripts = append(r.subscripts, fmt.Sprintf(r.place, t))
}

func (r *recurrence) isFold() bool { return r.place == "" }

// newTarget adds a target that starts as zeros or as data.
func (r *recurrence) newTarget(typ plan.Type) *buffer {
	b := r.private("y", typ, r.shape)
	if b.input = r.chance(35); r.chance(75) && len(r.shape) > 0 {
		r.bound(b)
	}
	r.targets = append(r.targets, b)
	return b
}

// target adds a target for exact values: a new one, or one of the pool's to change in place.
func (r *recurrence) target(typ plan.Type) *buffer {
	same := filter(r.pool, func(b *buffer) bool { return slices.Equal(b.axes, r.shape) && b.typ.Value() == typ })
	// Inside a loop, statements before this one have relied on what a float buffer holds.
	if len(same) == 0 || r.chance(60) || typ.IsFloat() && r.repeats > 1 {
		return r.newTarget(r.storedType(typ))
	}
	b := r.recent(same)
	r.pool = filter(r.pool, func(other *buffer) bool { return other != b })
	r.targets, r.fresh = append(r.targets, b), false
	return b
}

// earlier reads a target some steps back, or ahead if they are negative.
func (r *recurrence) earlier(b *buffer, steps int) expr {
	if r.isFold() {
		return b.at(r.subscripts...)
	}
	offset := -steps
	if r.reversed {
		offset = steps
	}
	subscripts, t := slices.Clone(r.subscripts), r.indexes[r.along].name
	if offset != 0 {
		t = fmt.Sprintf("(%s %+d)", t, offset)
	}
	subscripts[r.axis] = fmt.Sprintf(r.place, t)
	e := b.at(subscripts...)
	switch inside := fmt.Sprintf("%s >= 0 && %[1]s < %s", subscripts[r.axis], r.length.name); {
	case b.boundary != "" || steps == 0:
	case steps > 0 && r.chance(75):
		r.first = max(r.first, steps)
	case e.typ == plan.Bool:
		e.text = fmt.Sprintf("(%s && %s)", inside, e.text)
	default:
		e.text = fmt.Sprintf("select(%s, %s, 1)", inside, e.text)
	}
	return e
}

// finish emits the statement, with a value for each target.
func (r *recurrence) finish(op, cond string, values ...expr) {
	n := r.end
	skipped := [2]string{fmt.Sprint(r.first), "0"}
	for end := range skipped {
		if r.chance(12) {
			more := append([]string{"1", n + " / 3", r.param(plan.I32, r.Uint64N(9))}, r.passes...)
			skipped[end] += " + " + pick(r.generator, more...)
		}
	}
	order, lo, hi := "ordered", skipped[0], skipped[1]
	if r.reversed {
		order, lo, hi = "reversed", hi, lo
	}
	if hi != "0" {
		n = fmt.Sprintf("%s - (%s)", n, hi)
	}
	if r.indexes[r.along].span = fmt.Sprintf("%s(%s, %s)", order, lo, n); lo == "0" {
		r.indexes[r.along].span = fmt.Sprintf("%s(%s)", order, n)
	}
	if r.chance(30) {
		slices.Reverse(r.indexes)
	}
	right := strings.Join(convertAll(values, func(e expr) string { return e.text }), ", ") + r.ranges() + cond
	if len(r.targets) == 1 {
		r.emit(r.targets[0], "%s %s %s", brackets(r.subscripts), op, right)
	} else {
		r.emitAll(r.targets, r.subscripts, right)
	}
	for _, b := range r.targets {
		if r.fresh {
			r.lastStmt().reads = rename(r.lastStmt().reads, map[string]string{b.name: "0"})
		}
		if !b.inexact {
			r.pool = append(r.pool, b)
		}
		// Were single elements all that it held, a later update from its neighbours would be refused.
		b.input = b.input || (r.isFold() || len(r.indexes) < len(r.shape)) && r.fresh
	}
}

// term returns a value that differs from point to point.
func (r *recurrence) term(typ plan.Type) expr {
	if r.chance(50) {
		return r.element(typ, r.scope)
	}
	return r.combined(typ, r.scope)
}

// affineRecurrence is exact in any association: integers wrap, and a float's factor is 1, 0 or -1.
func (g *generator) affineRecurrence() {
	r, typ := g.newRecurrence(), g.numberType()
	y := r.target(typ)
	steps := g.count([]*dim{r.length}) * g.repeats
	// Rounding to a storage type at most doubles a step.
	b := g.summable(r.term(typ), 4*steps)
	a := g.leaf(typ, r.scope)
	switch {
	case g.chance(30):
		a = expr{text: pick(g, "1", typ.String()+"(1)"), typ: typ}
	case typ.IsFloat() && g.chance(40):
		a = call(typ, magnitude{}, typ.String()+"(i32(%s != 1))", a)
	case typ.IsFloat() || g.chance(70):
		a = g.factor(a)
	}
	op, previous, growth := "=", r.earlier(y, 1), b.magnitude
	format := pick(g, "%[1]s * %[2]s + %[3]s", "%[1]s * %[2]s + %[3]s", "%[3]s - %[2]s * %[1]s", "(%[2]s + %[3]s) * %[1]s", "%[2]s + %[3]s",
		"select(%[3]s == 2, 0, %[2]s) + %[3]s")
	if typ.IsFloat() && g.chance(10) {
		format = "fma(%[1]s, %[2]s, %[3]s)"
	}
	// A fold that accumulates its own value would double at each step.
	if g.repeats == 1 && !r.isFold() && g.chance(20) || !typ.IsFloat() && g.chance(15) {
		op, growth = pick(g, "+=", "-="), growth.plus(y.holds)
		r.fresh = r.fresh && !y.input
	}
	value := call(typ, y.holds.plus(growth.repeated(2*steps)), format, a, previous, b)
	if !value.exactIn(typ) {
		op, value = "=", g.tame(call(typ, previous.plus(b.magnitude), "(%s + %s)", g.tame(previous), g.tame(b)))
	}
	y.store(value.magnitude)
	r.finish(op, g.condition(r.scope), value)
}

// recurrence is of any order, may couple targets, and may read what later steps will replace.
func (g *generator) recurrence() {
	r := g.newRecurrence()
	for range pick(g, 1, 1, 1, 2, 2, 3) {
		r.target(g.valueType())
	}
	for _, y := range r.targets {
		y.store(magnitude{bound: small})
	}
	var values []expr
	for _, y := range r.targets {
		typ := y.typ.Value()
		state := func() expr {
			return g.convert(typ, r.earlier(pick(g, y, pick(g, r.targets...)), pick(g, 1, 1, 1, 1, 2, 2, 3, 9, 40, 0, -1, -2)))
		}
		var value expr
		switch x := r.term(typ); {
		case typ == plan.Bool:
			value = call(typ, magnitude{}, pick(g, "(%s != %s) != %s", "(%s && %s) != %s", "(%s || %s) && %s"), state(), state(), x)
		case typ.IsFloat() && g.chance(30):
			value = call(typ, magnitude{small, 0}, pick(g, "max(%s - 1, %s)", "min(%s + 1, %s)"), g.tame(state()), g.tame(x))
		case typ.IsFloat():
			value = g.tame(g.sum(g.product(state(), pick(g, state(), x)), "+", x))
		case g.chance(50):
			value = call(typ, magnitude{}, pick(g, "mix(%s, %s)", typ.String()+"(lookup[(%s + %s) & 7])", "max(%s - 1, %s)", "(%s ^ %s)", "(%s / 2 + %s)"), state(), x)
		default:
			value = call(typ, magnitude{}, pick(g, "(%s + %s + %s)", "(%s * %s + %s)", "select(%[3]s > 2, %[1]s + 1, %[2]s - %[3]s)"), state(), state(), x)
		}
		values = append(values, value)
	}
	op, cond, y := "=", g.condition(r.scope), r.targets[0]
	if g.chance(10) {
		cond = " if " + g.convert(plan.Bool, r.earlier(y, 1)).text + " || " + r.term(plan.Bool).text
	}
	if len(r.targets) == 1 && g.chance(25) {
		switch op = pick(g, "min=", "max="); {
		case y.typ == plan.Bool:
			op = pick(g, "|=", "^=")
		case y.typ.IsInteger():
			op = pick(g, op, "+=", "-=", "*=", "^=")
		}
	}
	r.finish(op, cond, values...)
}

// dampedRecurrence is inexact. Its values stay near 1 and each step shrinks the error so far, so a few roundings
// bound the error of any association.
func (g *generator) dampedRecurrence() {
	r, typ := g.newRecurrence(), g.floatType()
	y := r.newTarget(typ)
	y.inexact, y.fill = true, y.finiteData(1)
	if y.boundary != "" {
		y.boundary = pick(g, "zero", "zero", "clamp", "wrap", "mirror", "1")
	}
	x, a := g.unit(r.term(typ)), expr{text: pick(g, "0.875", "-0.7", "0.3")}
	if g.chance(50) {
		a = call(typ, magnitude{}, "(0.9 * %s)", g.unit(g.leaf(typ, r.scope)))
	}
	format := pick(g, "%[1]s * %[2]s + 0.1 * %[3]s", "%[1]s * %[2]s + 0.1 * %[3]s", "%[1]s * %[2]s + 0.1 * %[3]s", "%[2]s + 0.25 * (%[3]s - %[2]s)",
		"(%[3]s - %[1]s * %[2]s) / 3", "tanh(%[1]s * %[2]s + %[3]s)", "%[3]s / (3 - %[1]s * %[2]s)", "0.5 * %[2]s - 0.25 * %[4]s + 0.2 * %[3]s")
	older := x
	if strings.Contains(format, "%[4]s") {
		older = r.earlier(y, 2)
	}
	r.finish("=", "", call(typ, magnitude{}, format, a, r.earlier(y, 1), x, older))
	s := g.scopeOver(r.shape)
	switch last, roll := len(s.indexes)-1, g.IntN(4); {
	case roll == 0:
		g.inexact(typ, s, "%s * 2 - %s", y.at(s.names()...).text, g.unit(g.element(typ, s)).text)
	case roll == 1 && last >= 0:
		g.inexact(typ, scope{indexes: s.indexes[:last]}, "max(%s%s)", y.at(s.names()...).text, scope{indexes: s.indexes[last:]}.ranges())
	}
}
