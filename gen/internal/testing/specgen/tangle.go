package specgen

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// A tangle is a few statements whose subscripts and ranges mix their indexes freely, as no other form's do.
// Its buffers hold integers and have boundaries, so any subscript will do.
type tangle struct {
	*generator
	axes    []*dim
	buffers []*buffer
}

// mostPoints leaves room for the ranges that are longer than their index's dim.
func (t *tangle) mostPoints() int { return t.maxPoints / 8 }

func (g *generator) tangle() {
	t := &tangle{generator: g}
	for range 2 + g.IntN(2) {
		t.axes = append(t.axes, g.dim(g.name("D"), g.size(1, pick(g, 5, 17, 67, 150))))
	}
	for range 2 {
		t.add("x", t.shape()).input = true
	}
	for range 2 + g.IntN(3) {
		if g.chance(55) {
			t.assign()
		} else {
			t.update()
		}
	}
}

func (t *tangle) shape() (axes []*dim) {
	for range pick(t.generator, 0, 1, 1, 1, 2, 2, 2, 3, 4) {
		if more := append(slices.Clip(axes), pick(t.generator, t.axes...)); t.count(more) <= t.mostPoints() {
			axes = more
		}
	}
	return axes
}

func (t *tangle) add(prefix string, axes []*dim) *buffer {
	b := t.private(prefix, t.storedType(plan.I32), axes)
	if len(axes) > 0 {
		t.bound(b)
	}
	t.buffers = append(t.buffers, b)
	return b
}

func (t *tangle) assign() {
	s := t.scopeOver(t.shape())
	value, cond := t.value(s, 3), t.guard(s, 20)
	t.emit(t.add("v", s.axes()), "%s = %s%s%s", brackets(s.names()), value, s.ranges(), cond)
}

// update writes at subscripts that collide only if it accumulates.
func (t *tangle) update() {
	b, op := t.recent(t.buffers), pick(t.generator, "=", "=", "+=", "+=", "-=", "max=", "^=")
	s := t.scopeOver(b.axes)
	if op != "=" && t.chance(60) {
		s = t.scopeOver(t.shape())
	}
	subscripts, cond := make([]string, len(b.axes)), "true"
	for axis, d := range b.axes {
		if subscripts[axis] = t.subscript(s, d); op == "=" {
			subscripts[axis] = fmt.Sprintf(pick(t.generator, "%s", "%s", "%s", "%s + 1", "%s - 2", "2 * %s", "5 - %s"), s.indexes[axis].name)
		}
		if t.chance(30) && op != "=" {
			subscripts[axis] = fmt.Sprintf("mod(%s, max(%s, 1))", subscripts[axis], d.name)
		}
		cond += fmt.Sprintf(" && %s >= 0 && %[1]s < %s", subscripts[axis], d.name)
	}
	if t.chance(25) {
		cond += " && " + t.test(s)
	}
	t.emit(b, "%s %s %s%s if %s", brackets(subscripts), op, t.value(s, 2), s.ranges(), cond)
}

// subscript is most often an index of the axis d alone.
func (t *tangle) subscript(s scope, d *dim) string {
	if own := filter(s.indexes, func(i index) bool { return i.dim == d }); len(own) > 0 && t.chance(55) {
		return pick(t.generator, own...).name
	}
	terms := slices.Concat(s.names(), s.names(), s.names(), t.passes, []string{d.name, t.param(plan.I32, t.Uint64N(4))})
	a, b := pick(t.generator, terms...), pick(t.generator, terms...)
	return fmt.Sprintf(pick(t.generator, "%[1]s", "%[1]s", "%[1]s - 1", "%[1]s + 2", "%s + %s", "%s - %s", "%s + %s - 1", "2 * %s + %s",
		"%[1]s / 2", "%[1]s %% 4", "%[1]s / 3 + %[2]s", "min(%s, %s)", "%s ^ %s"), a, b)
}

func (t *tangle) load(s scope) string {
	b := t.recent(t.buffers)
	return b.at(convertAll(b.axes, func(d *dim) string {
		if t.chance(4) {
			return t.load(s) + " % 9"
		}
		return t.subscript(s, d)
	})...).text
}

func (t *tangle) test(s scope) string {
	if d := pick(t.generator, t.axes...); t.chance(60) {
		return "(" + t.subscript(s, d) + ")" + pick(t.generator, " < ", " <= ", " == ", " != ") + "(" + t.subscript(s, d) + ")"
	}
	return t.load(s) + pick(t.generator, " > 0", " % 3 != 0")
}

func (t *tangle) guard(s scope, percent int) string {
	if t.chance(percent) {
		return " if " + t.test(s)
	}
	return ""
}

func (t *tangle) value(s scope, depth int) string {
	switch roll := t.IntN(100); {
	case depth <= 0 || roll < 15:
		return t.load(s)
	case roll < 55:
		if reduction := t.reduction(s, depth); reduction != "" {
			return reduction
		}
	case roll < 63:
		return fmt.Sprintf("select(%s, %s, %s)", t.test(s), t.value(s, depth-1), t.value(s, depth-2))
	}
	return fmt.Sprintf(pick(t.generator, "(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s * %s)", "max(%s, %s)"), t.value(s, depth-1), t.value(s, depth-2))
}

// reduction returns one over ranges that may depend on the indexes before them, or "" if none is affordable.
func (t *tangle) reduction(s scope, depth int) string {
	var over scope
	for range pick(t.generator, 1, 1, 2) {
		k := index{name: t.name("k"), dim: pick(t.generator, t.axes...)}
		if len(s.indexes) > 0 && t.chance(45) {
			i := pick(t.generator, s.indexes...)
			k.dim = i.dim
			k.span = fmt.Sprintf(pick(t.generator, "%[1]s", "%[1]s + 1", "range(%[1]s, %[2]s)", "%[2]s - %[1]s", "range(%[1]s - 1, %[1]s + 2)",
				"2 * %[1]s", "range(%[1]s / 2, %[1]s)", "range(-1, %[1]s)", "min(%[3]s, %[2]s)"), i.name, i.dim.name, t.load(s))
		}
		if t.points(s.with(k)) <= t.mostPoints() {
			s, over = s.with(k), over.with(k)
		}
	}
	name := pick(t.generator, "sum", "sum", "sum", "max", "min")
	if len(over.indexes) == 0 {
		return ""
	} else if len(over.indexes) == 1 && t.chance(15) {
		name = "argmax"
	}
	return fmt.Sprintf("%s(%s%s%s)", name, t.value(s, depth-1), over.ranges(), t.guard(s, 25))
}
