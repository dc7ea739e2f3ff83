package specgen

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// A loopScope is a loop whose body is being drawn.
type loopScope struct {
	pass string
	// passes is a dim that the pass number stays inside.
	passes *dim
}

// ofPass returns a value that differs from pass to pass.
func (d *smooth) ofPass(s scope) string {
	loop := pick(d.generator, d.loops...)
	if s.whole || d.chance(50) || d.points(s)*d.sizes[loop.passes] > mostSmoothPoints {
		return fmt.Sprintf("(%s * cos(%s))", d.leaf(s), d.real(loop.pass))
	}
	at := d.oneOf(loop.pass, loop.pass, loop.pass+" / 2", loop.passes.name+" - 1 - "+loop.pass)
	return d.buffer("forcing", append([]*dim{loop.passes}, s.axes()...)).at(append([]string{at}, s.names()...)...).text
}

// header returns that of a loop of count passes, and its count as the spec gives it.
func (d *smooth) header(count int) (loop loopScope, repeat string) {
	loop = loopScope{pass: d.name("pass"), passes: d.dim(d.name("Passes"), count)}
	switch roll := d.IntN(100); {
	case roll < 25:
		// As a dim that is named elsewhere it must not shrink below the count.
		loop.passes.multiple = count
		return loop, fmt.Sprint(count)
	case roll < 60 && count <= 40:
		return loop, loop.passes.name
	}
	repeat = d.param(plan.I32, 0)
	below := d.IntN(2)
	d.params[len(d.params)-1].follows = func(s sizes) int {
		if s[loop.passes] == 0 {
			return -below
		}
		return s[loop.passes]
	}
	return loop, repeat
}

// nested draws the body of a loop or a branch. If that cannot run, it leaves no dependence.
func (d *smooth) nested(runs bool, body func() []step) []step {
	pool, sources := slices.Clone(d.pool), map[string]names{}
	for name, from := range d.sources {
		sources[name] = maps.Clone(from)
	}
	steps := body()
	for _, b := range d.buffers {
		if !writes(steps, b) {
			continue
		}
		d.unsettled[b.name] = true
		for _, from := range sources {
			delete(from, b.name)
		}
		if sources[b.name] == nil {
			sources[b.name] = names{}
		}
	}
	if !runs {
		d.sources = sources
	}
	d.pool = filter(d.pool, func(b *buffer) bool { return b.input || slices.Contains(pool, b) || d.chance(25) })
	return steps
}

// repeat returns a loop of count passes around body, which gets less room.
func (d *smooth) repeat(loop loopScope, count int, repeat string, body func() []step) step {
	room, repeats, gentle := d.maxPoints, d.repeats, d.gentle
	d.maxPoints, d.repeats, d.loops = max(room/max(count, 1), 8), repeats*max(count, 1), append(d.loops, loop)
	d.gentle = d.repeats > 100
	defer func() { d.maxPoints, d.repeats, d.gentle, d.loops = room, repeats, gentle, d.loops[:len(d.loops)-1] }()
	return step{header: fmt.Sprintf(`repeat: "%s", as: %s`, repeat, loop.pass), body: d.nested(count > 0, body)}
}

// loop returns a simulation: a new state, and a loop that changes it last in each pass.
func (d *smooth) loop() []step {
	count := pick(d.generator, d.IntN(4), d.IntN(12), d.IntN(41))
	if d.repeats > 1 {
		count = d.IntN(6)
	} else if d.chance(6) && d.typ == plan.F64 {
		// In f32 each pass would round away a part of its small change.
		count = pick(d.generator, 1023, 1024, 1025, 1026+d.IntN(200), 2049)
	}
	loop, repeat := d.header(count)
	if len(d.loops) > 0 && d.chance(40) {
		repeat = fmt.Sprintf("min(%s, %s)", repeat, fmt.Sprintf(d.oneOf("%s", "%s + 1", "3 - %s"), d.loops[0].pass))
	}
	axes := d.shape()
	for len(axes) > 0 && d.count(axes)*count > max(d.maxPoints, 8*count) {
		axes = axes[1:]
	}
	var u, history *buffer
	start := d.ruleOf(func(*smooth) {
		s := d.scopeOver(axes)
		u = d.define(s, d.expr(s, d.IntN(2)))
	})
	steps := []step{start, d.repeat(loop, count, repeat, func() (body []step) {
		for range d.IntN(3) {
			body = append(body, d.anyStep()...)
		}
		if d.chance(25) && d.count(axes)*count <= mostSmoothPoints {
			history = d.buffer("history", append([]*dim{loop.passes}, axes...))
			body = append(body, d.ruleOf(func(*smooth) { d.record(history, loop.pass, u) }))
		}
		return append(body, d.ruleOf(func(*smooth) { d.advance(u) }))
	})}
	delete(d.unsettled, u.name)
	if history != nil && !slices.Contains(d.pool, history) {
		d.pool = append(d.pool, history)
	}
	return steps
}

// layers returns a loop that computes each row of a buffer from the one before.
func (d *smooth) layers() []step {
	count := pick(d.generator, d.IntN(5), d.IntN(24))
	loop, repeat := d.header(count)
	rows := &dim{name: "(" + loop.passes.name + " + 1)", base: loop.passes, offset: 1}
	s := d.scopeOver(d.leading(rows))
	h := d.buffer("layers", append([]*dim{rows}, s.axes()...))
	row := func(at string) []string { return append([]string{at}, s.names()...) }
	start := d.ruleOf(func(*smooth) { d.change(h, "%s = %s%s", brackets(row("0")), d.leaf(s), s.ranges()) })
	return []step{start, d.repeat(loop, count, repeat, func() []step {
		return []step{d.ruleOf(func(*smooth) {
			last := h.at(row(loop.pass)...).text
			if d.chance(40) {
				last = d.define(s, d.squashed(last)).in(s)
			}
			d.change(h, "%s %s 0.8 * %s + 0.3 * %s%s%s", brackets(row(loop.pass+" + 1")), d.oneOf("=", "=", "=", "+="), last,
				d.squashed(fmt.Sprintf("%s * %s", last, d.ofPass(s))), s.ranges(), d.guard(s))
		})}
	})}
}

// record keeps u in a row of history.
func (d *smooth) record(history *buffer, pass string, u *buffer) {
	s := d.scopeOver(u.axes)
	if d.chance(40) {
		d.change(history, "[%s] = %s", pass, u.name)
		return
	}
	at := func(row string) []string { return append([]string{row}, s.names()...) }
	d.change(history, "%s %s %s%s", brackets(at(pass)), d.oneOf("=", "=", "+="), d.squashed(u.in(s)), s.ranges())
	if d.chance(30) {
		d.change(history, "%s += 0.5 * sin(%s)%s", brackets(at(pass)), history.at(at("max("+pass+" - 1, 0)")...).text, s.ranges())
	}
}

// advance changes the state of a loop.
func (d *smooth) advance(u *buffer) {
	s := d.scopeOver(u.axes)
	switch {
	case len(u.axes) > 0 && d.chance(40):
		d.change(u, "%s += %s * %s * %s%s", brackets(s.names()), d.rate(1), d.squashed(d.leaf(s)), d.neighbours(u, s), s.ranges())
	case d.chance(50):
		d.change(u, "%s += %s * sin(%s + %s)%s", brackets(s.names()), d.rate(1), u.in(s), d.expr(s, 1), s.ranges())
	default:
		d.updateOf(u)
	}
}

// condition returns that of an if step, which the host or the device decides.
func (d *smooth) condition() string {
	conditions := []string{d.param(plan.I32, tensor.FromInt(plan.I32, d.Int64N(3))) + " > 0", d.floatParam() + " < 0.4"}
	if dynamic := filter(d.axes, func(axis *dim) bool { return axis.dynamic }); len(dynamic) > 0 {
		conditions = append(conditions, pick(d.generator, dynamic...).name+" % 3 != 0")
	}
	for _, loop := range d.loops {
		conditions = append(conditions, loop.pass+" % 2 == 0", loop.pass+" != 1")
	}
	for range min(len(d.pool), 3) {
		b := d.recent(d.pool)
		s := d.scopeOver(b.axes)
		if total := fmt.Sprintf("sum(%s%s)", b.in(s), s.ranges()); len(b.axes) > 0 {
			conditions = append(conditions, total+d.oneOf(" > -0.35", " < 0.35"))
		} else {
			conditions = append(conditions, b.name+" > -0.35")
		}
	}
	return fmt.Sprintf(`if: "%s"`, d.oneOf(conditions...))
}

// branch returns an if step that changes a buffer from before it.
func (d *smooth) branch() []step {
	steps := []step{d.ruleOf((*smooth).assign)}
	b := d.target()
	return append(steps, step{header: d.condition(), body: d.nested(true, func() (body []step) {
		if d.chance(50) {
			body = d.anyStep()
		}
		return append(body, d.ruleOf(func(*smooth) { d.updateOf(b) }))
	})})
}

func writes(steps []step, b *buffer) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		return writes(s.body, b) || slices.ContainsFunc(s.stmts, func(s stmt) bool { return slices.Contains(s.targets, b) })
	})
}
