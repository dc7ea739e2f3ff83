package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

func (d *smooth) assign() {
	s := d.scopeOver(d.shape())
	d.define(s, d.stored(d.expr(s, 1+d.IntN(3))))
}

func (d *smooth) wholeArrays() {
	axes := d.shape()
	x, s := d.array(axes...), d.scopeOver(axes)
	s.whole = true
	value := fmt.Sprintf(d.oneOf(gentleBinary...), x.name, d.expr(s, d.IntN(3)))
	if d.chance(40) && !slices.Contains(d.sizes.shape(axes), 0) && len(axes) > 0 {
		value += fmt.Sprintf(d.oneOf(" - mean(%s)", " * rsqrt(1 + sum(%[1]s * %[1]s))", " - max(%s)", " * tanh(min(%s))"), x.name)
	}
	d.define(s, value)
}

func (d *smooth) scalarFuncs() {
	s := d.scopeOver(d.shape())
	a, b := d.expr(s, d.IntN(2)), d.leaf(s)
	if d.chance(20) {
		first, second := d.temp(s.axes()), d.temp(s.axes())
		d.write([]*buffer{first, second}, true, first.in(s)+", "+second.in(s), fmt.Sprintf(" = spun(%s, %s)%s", a, b, s.ranges()))
		return
	}
	turns := d.oneOf("3", d.param(plan.I32, d.Uint64N(6)), "min("+pick(d.generator, d.axes...).name+", 6)")
	if len(s.indexes) > 0 && d.chance(40) {
		turns = s.indexes[0].name + " % 5"
	}
	d.define(s, fmt.Sprintf(d.oneOf("bent(%[1]s)", "horner(%[1]s, %[2]s)", "orbit(%[1]s, %[2]s, %[3]s)", "halved(%[1]s)", "woven(%[1]s, %[2]s)"), a, b, turns))
}

// funcAlongRow calls a func whose loop reads another element in each pass.
func (d *smooth) funcAlongRow() {
	s, length := d.scopeOver(d.shape()), d.dim(d.name("Turns"), d.IntN(12))
	d.define(s, fmt.Sprintf("swept(%s, %s, %s)", d.array(length).name, length.name, d.leaf(s)))
}

// unreadSingularity stores values that are not finite, and then skips them.
func (d *smooth) unreadSingularity() {
	s := d.scopeOver(d.shape())
	x, singular := d.array(s.axes()...), d.buffer("singular", s.axes())
	singular.visible = false
	d.set(singular, s, fmt.Sprintf(d.oneOf("sqrt(%[1]s)", "log(%s) * %s", "pow(%s, 1.5) + %s"), x.in(s), d.squashed(d.leaf(s))))
	d.pool = d.pool[:len(d.pool)-1]
	d.define(s, fmt.Sprintf("select(«%s > 0.3», %s, %s)", x.in(s), singular.in(s), d.leaf(s)))
}

// flattened reads an array of one axis at subscripts of two indexes.
func (d *smooth) flattened() {
	s, axis := d.rows()
	i, step := s.indexes[axis], 1+d.IntN(3)
	k := index{name: d.name("k"), dim: d.fixedDim("Digit", step+d.IntN(2))}
	stride := d.oneOf(fmt.Sprint(step), k.dim.name, d.param(plan.I32, uint64(step)))
	x := d.bound(d.array(pick(d.generator, d.axes...)))
	at := fmt.Sprintf(d.oneOf("%s * %s + %s", "%s * %s - %s", "(%s * %s + %s) / 2", "(%s * %s + %s) %% 5", "(%s * %s - %s) / 2", "mod(%s * %s - %s, 4)"), i.name, stride, k.name)
	d.define(s, d.reduceOver([]index{k}, x.at(at).text+" * "+d.squashed(d.leaf(s.with(k))), ""))
}

// triangle reduces over two indexes, of which the second's range follows the first.
func (d *smooth) triangle() {
	axis := pick(d.generator, d.axes...)
	s := d.scopeOver(d.leading(axis, axis))
	k, l := index{name: d.name("k"), dim: axis}, index{name: d.name("k"), dim: axis}
	l.span = fmt.Sprintf(d.oneOf("%[1]s", "%[1]s + 1", "range(%[1]s, %[2]s)", "range(%[1]s / 2, %[1]s)", "range(%[1]s, min(%[1]s + 2, %[2]s))"), k.name, axis.name)
	inner := s.with(k, l)
	d.define(s, d.reduceOver([]index{k, l}, d.along(inner, l, 0)+" - 0.7 * "+d.squashed(d.along(inner, k, 0)), d.guard(inner)))
}

func (d *smooth) reduction() {
	axes := d.shape()
	s := d.scopeOver(axes[:d.IntN(len(axes)+1)])
	value := d.reduce(s, d.IntN(3))
	if d.chance(40) {
		value = fmt.Sprintf(d.oneOf(gentleBinary...), value, d.expr(s, 1))
	}
	d.define(s, value)
}

func (d *smooth) contraction() {
	axes := d.fit([]*dim{pick(d.generator, d.axes...), pick(d.generator, d.axes...), pick(d.generator, d.axes...), pick(d.generator, d.axes...)}[d.IntN(3):])
	if len(axes) == 0 {
		d.assign()
		return
	}
	all := d.scopeOver(axes)
	s, k := over(all.indexes[:len(axes)-1]), all.indexes[len(axes)-1]
	factor := func() string {
		indexes := append(filter(s.indexes, func(index) bool { return d.chance(60) }), k)
		d.Shuffle(len(indexes), func(i, j int) { indexes[i], indexes[j] = indexes[j], indexes[i] })
		return d.array(over(indexes).axes()...).in(over(indexes))
	}
	d.define(s, d.stored(fmt.Sprintf("sum(%s * %s for %s) / %.2f", factor(), factor(), k.name, math.Sqrt(float64(d.count(axes[len(axes)-1:]))))))
}

// rows returns a scope with at least one index, and one of them.
func (d *smooth) rows() (s scope, axis int) {
	if s = d.scopeOver(d.shape()); len(s.indexes) == 0 {
		s = d.scopeOver(d.axes[len(d.axes)-1:])
	}
	return s, pick(d.generator, len(s.indexes)-1, d.IntN(len(s.indexes)))
}

func (s scope) without(axis int) scope { return over(s.indexes[:axis], s.indexes[axis+1:]) }

// replaced returns the subscripts of s with another in place of one.
func (s scope) replaced(axis int, subscript string) []string {
	return slices.Replace(s.names(), axis, axis+1, subscript)
}

func (d *smooth) scan() {
	s, axis := d.rows()
	i := s.indexes[axis]
	k := index{name: d.name("k"), dim: i.dim}
	inner, guard := s.without(axis).with(k), ""
	if d.chance(20) {
		guard = fmt.Sprintf(d.oneOf(" if %s <= %s", " if %s > %s"), k.name, i.name)
	} else {
		k.span = fmt.Sprintf(d.oneOf("%[1]s", "%[1]s + 1", "range(%[1]s, %[2]s)", "range(%[1]s + 1, %[2]s)", "%[1]s / 2", "range(%[1]s / 3, %[2]s)",
			"min(2 * %[1]s + 1, %[2]s)", "range(max(%[1]s - 2, 0), %[1]s + 1)", "range(%[1]s %% 2, %[2]s, 2)"), i.name, i.dim.name)
		guard = d.guard(inner)
	}
	if d.chance(25) && d.points(s.with(k)) <= d.maxPoints {
		// A triangle, which is no scan.
		inner = s.with(k)
	}
	d.define(s, d.reduceOver([]index{k}, d.along(inner, k, d.IntN(2)), guard))
}

// window is a convolution or a pooling along one axis.
func (d *smooth) window() {
	s, axis := d.rows()
	i, k := s.indexes[axis], index{name: d.name("k"), dim: d.dim(d.name("Taps"), 1+d.IntN(4))}
	var element string
	if stride := 1 + d.IntN(2); d.chance(30) {
		longer := &dim{name: fmt.Sprintf("(%d * %s + 3)", stride, i.dim.name), base: i.dim, scale: stride, offset: 3}
		if i.dim.base != nil {
			longer.base, longer.scale, longer.offset = i.dim.base, stride*max(i.dim.scale, 1), stride*i.dim.offset+3
		}
		x := d.buffer("x", slices.Replace(s.axes(), axis, axis+1, longer))
		element = x.at(s.replaced(axis, fmt.Sprintf("%d * %s + %s", stride, i.name, k.name))...).text
	} else {
		at := fmt.Sprintf(d.oneOf("%s + %s - 1", "%s - %s", "2 * %s + %s - 2", "%s + 2 * %s - 3", "%s + 7 * %s - 9"), i.name, k.name)
		element = d.bound(d.array(s.axes()...)).at(s.replaced(axis, at)...).text
	}
	if d.chance(70) {
		element += " * " + d.array(k.dim).at(k.name).text
	}
	d.define(s, d.reduceOver([]index{k}, element, d.guard(s.with(k))))
}

// neighbours returns a weighted sum of the elements of b around the point of s, less that at the point.
func (d *smooth) neighbours(b *buffer, s scope) string {
	d.bound(b)
	sum := "-" + b.in(s)
	for range 2 + d.IntN(3) {
		subscripts := convertAll(s.names(), func(i string) string {
			return i + d.oneOf("", "", " - 1", " + 1", " - 1", " + 1", " + 2", " - 3", " + 9")
		})
		sum += fmt.Sprintf(" + %.2f * %s", 0.1+0.3*d.Float64(), b.at(subscripts...).text)
	}
	return "(" + sum + ")"
}

func (d *smooth) stencil() {
	s, _ := d.rows()
	d.define(s, d.neighbours(d.array(s.axes()...), s)+d.oneOf("", " * "+d.squashed(d.leaf(s))))
}

func (d *smooth) segments() {
	groups, of := pick(d.generator, d.axes...), pick(d.generator, d.axes...)
	s, starts := d.scopeOver([]*dim{groups}), d.starts(groups, of)
	k := index{name: d.name("k"), dim: of, span: fmt.Sprintf("range(%s[%s], %[1]s[%[2]s + 1])", starts.name, s.indexes[0].name)}
	if d.chance(30) {
		// These overlap, and are in no order.
		ends := func() string { return d.keys([]*dim{groups}, &dim{base: of, offset: 1}, 0).in(s) }
		k.span = fmt.Sprintf("range(%s, %s)", ends(), ends())
	}
	inner := pick(d.generator, scope{}, s).with(k)
	d.define(s, d.reduceOver([]index{k}, d.along(inner, k, d.IntN(2)), d.guard(inner)))
}

// productWithZeros has rows with no zero, one, and several, where dividing the product by a factor would not give its slope.
func (d *smooth) productWithZeros() {
	s, axis := d.rows()
	x := d.buffer("zeros", s.axes())
	fill := x.fill
	x.fill = func(r *rand.Rand, extents sizes) *tensor.Tensor {
		t := fill(r, extents)
		for i := range t.Len() {
			if v := tensor.Float(t.Type, t.At(i)); r.IntN(t.Shape[axis]+1) > 0 {
				t.Set(i, tensor.FromFloat(t.Type, math.Copysign(1.1-0.3*math.Abs(v), v)))
			} else {
				t.Set(i, 0)
			}
		}
		return t
	}
	i, others := s.indexes[axis], s.without(axis)
	switch roll := d.IntN(100); {
	case roll < 40:
		d.define(others, fmt.Sprintf("prod(%s for %s%s)", x.in(s), i.name, d.guard(s)))
	case roll < 70:
		k := d.name("k")
		span := fmt.Sprintf(d.oneOf("%[1]s + 1", "%[1]s", "range(%[1]s, %[2]s)"), i.name, i.dim.name)
		d.define(s, fmt.Sprintf("prod(%s for %s in %s)", x.at(s.replaced(axis, k)...).text, k, span))
	default:
		d.change(d.array(others.axes()...), "%s *= %s%s", brackets(others.names()), x.in(s), s.ranges())
	}
}

// rate returns a factor small enough that what a statement adds in all its passes stays near 1.
func (d *smooth) rate(terms int) string {
	return fmt.Sprintf("%.2g", 0.7/float64(max(terms, 1)*d.repeats))
}

// target returns a buffer to change.
func (d *smooth) target() *buffer {
	if affordable := filter(d.pool, func(b *buffer) bool { return d.count(b.axes) <= d.maxPoints }); len(affordable) > 0 {
		return d.recent(affordable)
	}
	return d.array(d.shape()...)
}

// accumulation returns an operator other than =, and a value for it that so many points may apply to one element.
func (d *smooth) accumulation(value string, terms int) string {
	switch roll := d.IntN(100); {
	case roll < 20:
		return fmt.Sprintf("*= 1 + %s * sin(%s)", d.rate(terms), value)
	case roll < 45 && !d.gentle:
		return d.oneOf("min= 0.03 + ", "max= -0.03 + ") + d.squashed(value)
	}
	return fmt.Sprintf("%s %s * %s", d.oneOf("+=", "+=", "-="), d.rate(terms), d.squashed(value))
}

// replacement returns a new value for an element. In a loop it is close to the old one, or the passes would be chaotic.
func (d *smooth) replacement(old, value string) string {
	if d.repeats > 4 {
		return fmt.Sprintf("%s + %s * %s", old, d.rate(1), d.squashed(value))
	}
	return d.squashed(value)
}

func (d *smooth) update() { d.updateOf(d.target()) }

// updateOf assigns all or part of b again.
func (d *smooth) updateOf(b *buffer) {
	s := d.scopeOver(b.axes)
	subscripts, part := s.names(), false
	if len(s.indexes) > 0 && d.chance(40) {
		axis := d.IntN(len(s.indexes))
		if i := &s.indexes[axis]; d.chance(30) && d.sizes.of(i.dim) > 0 {
			subscripts[axis] = d.oneOf("0", i.dim.name+" - 1", i.dim.name+" / 2")
			s = s.without(axis)
		} else {
			ends := []string{d.param(plan.I32, d.Uint64N(4))}
			for _, loop := range d.loops {
				ends = append(ends, loop.pass)
			}
			i.span = fmt.Sprintf(d.oneOf("%[1]s - 1", "range(1, %[1]s)", "range(1, %[1]s - 1)", "range(0, %[1]s, 2)", "%[1]s / 2",
				"min(%[2]s, %[1]s)", "range(max(%[2]s, 0), %[1]s)"), i.dim.name, d.oneOf(ends...))
		}
		part = true
	}
	value, guard := d.expr(s, 1+d.IntN(2)), d.guard(s)
	switch {
	case d.chance(50):
		d.change(b, "%s %s%s%s", brackets(subscripts), d.accumulation(value, 1), s.ranges(), guard)
	case part || guard != "":
		d.change(b, "%s = %s%s%s", brackets(subscripts), d.replacement(b.at(subscripts...).text, value), s.ranges(), guard)
	default:
		d.set(b, s, d.replacement(b.in(s), value))
	}
}

func (d *smooth) swap() {
	a := d.target()
	s := d.scopeOver(a.axes)
	b := d.array(a.axes...)
	if b == a {
		b = d.input(a.axes)
	}
	if d.chance(30) {
		kept := d.defineWhole(a.axes, "%s", a.name)
		d.set(a, scope{whole: true}, b.name)
		d.set(b, scope{whole: true}, kept.name)
		return
	}
	second, guard := d.oneOf(a.in(s), d.replacement(a.in(s), d.expr(s, 1))), d.guard(s)
	d.write([]*buffer{a, b}, guard == "", a.in(s)+", "+b.in(s), fmt.Sprintf(" = %s, %s%s%s", b.in(s), second, s.ranges(), guard))
	// Which of them depends on what now turns on how often they have been swapped.
	d.sources[a.name], d.sources[b.name] = names{}, names{}
	d.change(a, "%s += %s * sin(%s + %s)%s", brackets(s.names()), d.rate(1), b.in(s), d.leaf(s), s.ranges())
}

func (d *smooth) scatter() {
	s, axis := d.rows()
	i, into := s.indexes[axis], pick(d.generator, d.axes...)
	if d.sizes.of(into) == 0 {
		into = i.dim
	}
	at := d.oneOf(d.keys([]*dim{i.dim}, into, 0).at(i.name).text, d.keys(s.axes(), into, 0).in(s), i.name+" % "+into.name)
	if into == i.dim && d.chance(50) {
		at = d.oneOf(i.name+" / 2", i.name+" % 3", fmt.Sprintf("min(%s + 1, %s - 1)", i.name, into.name))
	}
	axes, subscripts := slices.Replace(s.axes(), axis, axis+1, into), s.replaced(axis, at)
	terms := d.count([]*dim{i.dim})
	if d.chance(25) {
		axes, subscripts, terms = axes[axis:axis+1], subscripts[axis:axis+1], d.points(s)
	}
	b, value := d.array(axes...), d.along(s, i, d.IntN(2))
	if d.chance(25) {
		d.change(d.buffer("v", axes), "%s += %s * %s%s%s", brackets(subscripts), d.rate(terms), value, s.ranges(), d.guard(s))
		return
	}
	d.change(b, "%s %s%s%s", brackets(subscripts), d.accumulation(value, terms), s.ranges(), d.guard(s))
}

// permutation is a scatter by = in which no two points meet.
func (d *smooth) permutation() {
	s, axis := d.rows()
	i, b := &s.indexes[axis], d.array(s.axes()...)
	order := d.integers(plan.I32, []*dim{i.dim}, func(r *rand.Rand, _ sizes, n int) []int { return r.Perm(n) })
	at := d.oneOf(order.at(i.name).text, order.at(i.name).text, i.dim.name+" - 1 - "+i.name, fmt.Sprintf("(%s + 2) %% %s", i.name, i.dim.name))
	if d.chance(30) {
		at, i.span = "2 * "+i.name+" + 1", i.dim.name+" / 2"
	}
	subscripts := s.replaced(axis, at)
	d.change(b, "%s = %s%s%s", brackets(subscripts), d.replacement(b.at(subscripts...).text, d.along(s, *i, d.IntN(2))), s.ranges(), d.guard(s))
}

// rearrangement is a transpose, a reshape or a use of sub-arrays.
func (d *smooth) rearrangement() {
	axes := []*dim{d.axes[0], d.axes[1]}
	if d.count(axes) > d.maxPoints {
		d.assign()
		return
	}
	x, s := d.array(axes...), d.scopeOver(axes)
	n, m, i, j := axes[0], axes[1], s.indexes[0], s.indexes[1]
	switch roll := d.IntN(100); {
	case roll < 20:
		d.define(over([]index{j, i}), x.in(s))
	case roll < 40:
		d.defineWhole([]*dim{m, n}, "reshape(%s, %s, %s)", d.oneOf(x.name, d.squashed(x.name)), m.name, n.name)
	case roll < 60 || d.sizes[n] == 0:
		d.define(s, fmt.Sprintf("reshape(%s, %s * %s)[%s * %[2]s + %[5]s] * %s", x.name, n.name, m.name, j.name, i.name, d.squashed(d.leaf(s))))
	case roll < 80:
		d.defineWhole(axes, "%s[%s - 1] * sin(%[1]s) + %[1]s[0]", x.name, n.name)
	default:
		row := d.array(m)
		d.change(x, "[%s / 2] += %s * sin(%s * %s[0])", n.name, d.rate(1), row.name, x.name)
	}
}
