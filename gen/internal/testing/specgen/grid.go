package specgen

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A lattice draws the statements of a program on a grid.
type lattice struct {
	*generator
	// typ is the type of all arithmetic.
	typ plan.Type
	// damped says that weights are fractions and results inexact. Otherwise all values are whole, and large floats are cut down
	// to a residue, so that a wrong value anywhere stays wrong by at least 1.
	damped bool
	// space has the axes of the grid. short is the axis of components, if any field may have one, and shortAt its place in a shape.
	space   []*dim
	short   *dim
	shortAt int
	// fields has what a statement may read, oldest first.
	fields []*field
}

// GenerateGrid returns a chain of stencils and of statements across a short axis, or a loop of those that steps some fields.
// Consecutive seeds go through one to four dimensions, with and without a loop.
func GenerateGrid(seed uint64) *Case {
	ranks := []int{2, 3, 2, 3, 1, 2, 4}
	l, loops := newLattice(seed, ranks[seed%uint64(len(ranks))]), seed%2 == 1
	var steps []step
	if loops {
		steps = l.simulation()
	} else {
		l.fields = append(l.fields, l.inputField(l.short != nil && l.chance(80)))
		for range 1 + l.IntN(5) {
			l.stage(true)
		}
	}
	if l.chance(25) {
		l.summary(l.newest())
	}
	l.programs = append(l.programs, append(steps, l.rules()...))
	return l.render()
}

func newLattice(seed uint64, rank int) *lattice {
	l, components := &lattice{}, 1
	l.generator = newGenerator(seed, 16_000, theme{sizes: func(*generator) []int { return nil }})
	l.typ = pick(l.generator, plan.F32, plan.F32, plan.F32, plan.F32, plan.I32, plan.I32, l.pick64(plan.F32, plan.F64), plan.F64)
	l.damped = l.typ.IsFloat() && l.chance(35)
	if l.chance(45) {
		components = pick(l.generator, 2, 3, 3, 4, 4, 2+l.IntN(8), 9)
		l.short, l.shortAt = l.fixedDim("Short", components), pick(l.generator, 0, rank, l.IntN(rank+1))
	}
	// Sides are drawn in any order, each from what the others leave.
	sides, room := make([]int, rank), l.maxPoints/components
	for n, axis := range l.Perm(rank) {
		longest := min(40, max(room>>(2*(rank-1-n)), 1))
		if rank <= 2 && axis == rank-1 && l.chance(30) {
			longest = min(300, room)
		}
		side := max(1+l.IntN(longest), 1+l.IntN(longest))
		switch {
		case l.aligned:
			side = (side + 3) &^ 3
		case l.chance(8):
			side = 1 + l.IntN(3)
		}
		sides[axis], room = side, max(room/side, 1)
	}
	if rank == 2 && components <= 3 && l.chance(15) {
		// Some tiles of this one touch no edge.
		sides = []int{24 + l.IntN(24), 1501 + l.IntN(100)}
	}
	dynamic := pick(l.generator, 0, 50, 100)
	for axis, side := range sides {
		d := l.dim("NMKB"[axis:axis+1], side)
		d.dynamic = l.chance(dynamic)
		l.space = append(l.space, d)
	}
	return l
}

func (l *lattice) newest() *field { return l.fields[len(l.fields)-1] }

// any picks a field, most often the newest.
func (l *lattice) any() *field {
	if l.chance(40) {
		return l.newest()
	}
	return pick(l.generator, l.fields...)
}

// rules groups the statements so far into rules.
func (l *lattice) rules() (rules []step) {
	for stmts := l.stmts; len(stmts) > 0; {
		n := pick(l.generator, 1, 1+l.IntN(len(stmts)), len(stmts))
		rule := step{name: l.name("rule"), stmts: stmts[:n]}
		if l.chance(3) {
			rule.options = pick(l.generator, "fuse: false", "workgroup: 64")
		}
		rules, stmts = append(rules, rule), stmts[n:]
	}
	l.stmts = nil
	return rules
}

// stage adds a field that follows from the newest.
func (l *lattice) stage(mayShrink bool) {
	from := l.newest()
	to := l.newField(from.components)
	switch roll := l.IntN(100); {
	case roll < 45 && l.short != nil:
		to = l.acrossComponents(from)
	case roll < 12:
		l.pointwise(to, from)
	case roll >= 88 && mayShrink:
		to = l.validConvolution(from)
	default:
		l.stencil(to, from, false)
	}
	l.fields = append(l.fields, to)
}

// pointwise assigns whole arrays.
func (l *lattice) pointwise(to, from *field) {
	other := pick(l.generator, filter(l.fields, func(f *field) bool { return f.components == from.components })...)
	l.emit(to.buffer, " = %s", l.stored(to, l.combine(l.whole(from), l.whole(other))))
}

// stencil assigns a function of a window of from. Where that would leave a grid without a boundary, it is folded back
// by hand or left out. If steps is set, to is state: it takes a step from its own value.
func (l *lattice) stencil(to, from *field, steps bool) {
	s := l.siteOf(to)
	guarded := l.chance(15)
	if guarded {
		s.unchecked = true
	}
	value := l.enrich(s, l.window(s, from))
	if steps {
		value = l.advance(l.read(s, to, nil), value)
	}
	switch roll := l.IntN(3); {
	case !guarded:
		l.assign(to, s, value, "")
	case roll == 0:
		edge := l.read(s, from, nil)
		l.assign(to, s, l.term(max(value.bound, edge.bound), "select(%s, %s, %s)", s.interior(), value, edge), "")
	case roll == 1:
		to.undeclared = false
		l.assign(to, s, value, " if "+s.interior())
	default:
		to.undeclared, s.inset = false, true
		l.assign(to, s, value, "")
	}
}

// validConvolution moves to the smaller grid on which a window needs no boundary.
func (l *lattice) validConvolution(from *field) *field {
	space, offsets, indexes := slices.Clone(l.space), make([]string, len(l.space)), []string{}
	taps, weights := 1, ""
	for axis, d := range l.space {
		width := 2 + l.IntN(4)
		if width > l.sizes.of(d) || len(indexes) > 0 && (taps > 9 || l.chance(30)) {
			continue
		}
		space[axis] = &dim{name: fmt.Sprintf("%s - %d", d.name, width-1), base: d, offset: 1 - width}
		index := fmt.Sprint("t", axis)
		offsets[axis], indexes = " + "+index, append(indexes, index)
		taps, weights = taps*width, weights+fmt.Sprintf("%s[%s] * ", l.weights(width), index)
	}
	l.space, l.fields = space, nil
	to := l.newField(from.components)
	s := l.siteOf(to)
	s.unchecked, s.explicit = true, true
	value := l.read(s, from, offsets)
	if len(indexes) > 0 {
		value = l.reduced(value, taps, len(indexes), weights, indexes...)
	}
	l.assign(to, s, value, "")
	return to
}

// acrossComponents returns a field that streams, sums, mixes or makes the components of a cell.
func (l *lattice) acrossComponents(from *field) *field {
	n, roll := l.sizes[l.short], l.IntN(100)
	to := l.newField(!from.components || roll >= 30)
	s := l.siteOf(to)
	switch {
	case roll >= 85:
		to.undeclared = false
		for c := range n {
			s := l.siteOf(to)
			s.fix(c)
			l.assign(to, s, l.combine(l.read(s.component(fmt.Sprint(l.IntN(n))), from, l.shift(1)), l.read(s, l.any(), nil)), "")
		}
	case !from.components:
		value := l.weighted(l.weights(n)+"[c]", l.read(s, from, nil))
		l.assign(to, s, l.combine(value, l.read(s, l.any(), nil)), "")
	case !to.components:
		value := l.read(s.component("q"), from, nil)
		if l.chance(20) {
			value = l.term(value.bound, "%s(%s for q)", pick(l.generator, "max", "min"), value)
		} else {
			value = l.reduced(value, n, 1, l.weights(n)+"[q] * ", "q")
		}
		l.assign(to, s, l.enrich(s, value), "")
	case roll < 45:
		l.assign(to, s, l.reduced(l.read(s.component("q"), from, nil), n, 1, l.weights(n, n)+"[c, q] * ", "q"), "")
	default:
		l.assign(to, s, l.read(s, from, l.offsetTables(n, "c")), "")
	}
	return to
}

// simulation returns a loop that steps some fields, and what comes before it.
func (l *lattice) simulation() []step {
	components := l.short != nil && l.chance(75)
	state := make([]*field, pick(l.generator, 1, 1, 1, 2, 2, 3))
	rotates := len(state) > 1 && l.chance(60)
	for i := range state {
		state[i] = l.inputField(components && (i == 0 || rotates || l.chance(50)))
		if rotates && i > 0 && l.chance(85) {
			state[i].typ = state[0].typ
		}
	}
	if l.chance(15) {
		l.fields = []*field{l.inputField(false)}
		l.stage(false)
	}
	steps, constant := l.rules(), l.fields
	steps = append(steps, l.repeat(l.IntN(mostPasses+1), false, func() []step {
		l.fields = slices.Concat(constant, state)
		if rotates {
			l.rotation(state)
		} else {
			l.updates(state)
		}
		if l.chance(20) {
			l.source(state[0])
		}
		if l.chance(6) {
			trace := l.scalars("trace", l.typ, l.fixedDim("Passes", mostPasses))
			l.emit(trace, "[%s] = %s", l.passes[0], l.converted(state[0], state[0].name+l.somePoint(state[0])))
		}
		if l.chance(4) {
			l.summary(state[0])
		}
		return l.rules()
	}))
	l.fields = slices.Clone(state)
	if l.chance(15) {
		l.stage(true)
	}
	return steps
}

const mostPasses = 11

// lead returns the end of a chain of stages that starts at a field.
func (l *lattice) lead(from *field, stages int) *field {
	l.fields = append(l.fields, from)
	for range stages {
		l.stage(false)
	}
	return l.newest()
}

// updates steps each field from the next, one after another or all from their old values.
func (l *lattice) updates(state []*field) {
	together, later := len(state) > 1 && l.chance(40), []func(){}
	for i, to := range state {
		from := l.lead(state[(i+1)%len(state)], l.IntN(5)/len(state))
		if together {
			next := l.newField(to.components)
			l.stencil(next, from, false)
			later = append(later, func() { l.emit(to.buffer, " = %s", l.stored(to, l.advance(l.whole(to), l.whole(next)))) })
		} else if s := l.siteOf(to); from != to && l.chance(50) {
			l.assign(to, s, l.advance(l.read(s, to, nil), l.read(s, from, nil)), "")
		} else {
			l.stencil(to, from, true)
		}
	}
	for _, assign := range later {
		assign()
	}
}

// rotation steps the first field from all, and moves each to the next older one.
func (l *lattice) rotation(state []*field) {
	now, oldest := state[0], state[len(state)-1]
	from := l.lead(now, pick(l.generator, 0, 0, 1, 2))
	after := l.newField(now.components)
	after.typ, after.undeclared, after.limit = now.typ, after.undeclared && now.typ == l.typ, now.limit
	s := l.siteOf(after)
	l.assign(after, s, l.advance(l.read(s, oldest, nil), l.enrich(s, l.window(s, from))), "")
	value := func(to, from *field) string {
		if to.typ == from.typ {
			return from.name
		}
		return l.stored(to, l.whole(from))
	}
	if len(state) == 2 && l.chance(15) {
		l.emitAll([]*buffer{oldest.buffer, now.buffer}, nil, value(oldest, now)+", "+after.name)
		return
	}
	for i := len(state) - 1; i > 0; i-- {
		l.emit(state[i].buffer, " = %s", value(state[i], state[i-1]))
	}
	l.emit(now.buffer, " = %s", after.name)
}

// source changes one point of a field. It is too rare and too small to count against the field's bound.
func (l *lattice) source(f *field) {
	amount := "1"
	if l.chance(60) {
		amount = fmt.Sprintf("%v(%s %% 3)", f.typ.Value(), l.passes[0])
	}
	l.emit(f.buffer, "%s %s %s", l.somePoint(f), pick(l.generator, "+=", "+=", "="), amount)
}

func (l *lattice) somePoint(f *field) string {
	format := pick(l.generator, "%s / 2", "%s / 2", "%s - 1", "%s / 3")
	return list(f.axes, func(d *dim) string { return fmt.Sprintf(format, d.name) })
}

// scalars adds a result that is not on the grid.
func (l *lattice) scalars(prefix string, typ plan.Type, axes ...*dim) *buffer {
	b := l.private(prefix, typ, axes)
	b.inexact = l.damped
	return b
}

// summary adds a total or a histogram of a field.
func (l *lattice) summary(f *field) {
	s, value := l.siteOf(f), l.whole(f)
	switch {
	case l.damped:
		l.emit(l.scalars("total", l.typ), " = %s(abs(%s))", pick(l.generator, "mean", "max"), value)
	case l.chance(50):
		l.emit(l.scalars("total", l.typ), " = %s(%s)", pick(l.generator, "sum", "sum", "max"), l.within(value, modulus))
	default:
		bins := l.fixedDim("Bins", pick(l.generator, 5, 16))
		l.emit(l.scalars("bins", plan.I32, bins), "[mod(i32(%s), %s)] += 1%s", l.read(s, f, nil), bins.name, s.ranges())
	}
}
