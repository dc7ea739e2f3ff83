package specgen

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// recurrence adds one whose steps contract, so that its length does not matter.
func (d *smooth) recurrence() {
	s, axis := d.rows()
	t := s.indexes[axis]
	order, back := "ordered", " - "
	if d.chance(40) {
		order, back = "reversed", " + "
	}
	term := func() string { return d.along(s, t, d.IntN(2)) }
	a, b, guard := d.squashed(term()), term(), d.guard(s)
	ordered := over(s.indexes)
	ordered.indexes[axis].span = fmt.Sprintf("%s(%s)", order, t.dim.name)
	if d.chance(20) {
		others := s.without(axis)
		h := d.define(others, d.leaf(others))
		d.change(h, "%s = %s%s%s", brackets(others.names()), d.recurrenceStep(h.in(others), h.in(others), a, b), ordered.ranges(), guard)
		return
	}
	edge := d.oneOf("", "zero")
	start := func() *buffer {
		y := d.buffer("y", s.axes())
		if y.boundary, d.recurrent[y.name] = edge, edge == ""; d.chance(50) {
			d.set(y, s, d.leaf(s))
		}
		return d.bound(y)
	}
	behind := func(y *buffer, offset string) string { return y.at(s.replaced(axis, t.name+offset)...).text }
	y := start()
	switch roll := d.IntN(100); {
	case roll < 20:
		z := start()
		d.write([]*buffer{y, z}, false, y.in(s)+", "+z.in(s), fmt.Sprintf(" = %s, %s%s%s", d.recurrenceStep(behind(y, back+"1"), behind(z, back+"1"), a, b),
			d.recurrenceStep(behind(z, back+"1"), behind(y, back+d.oneOf("1", "2")), a, "sin("+b+")"), ordered.ranges(), guard))
	case roll < 35:
		d.change(y, "%s %s 0.4 * %s * %s + 0.1 * %s%s%s", brackets(s.names()), d.oneOf("+=", "-=", "max=", "min="), a, behind(y, back+"1"), b, ordered.ranges(), guard)
	default:
		// The other read may be further behind, or ahead, where it sees the values from before the statement.
		other := behind(y, d.oneOf(back+"1", back+"1", back+"2", back+"3", back+"10", "", back+"-1"))
		if d.chance(25) {
			ordered.indexes[axis].span = fmt.Sprintf(d.oneOf("%s(1, %s)", "%s(%s - 1)"), order, t.dim.name)
		}
		d.change(y, "%s = %s%s%s", brackets(s.names()), d.recurrenceStep(behind(y, back+"1"), other, a, b), ordered.ranges(), guard)
	}
}

// recurrenceStep combines two earlier values with a coefficient of at most 2, and a term.
func (d *smooth) recurrenceStep(last, other, a, b string) string {
	return fmt.Sprintf(d.oneOf("0.45 * %[3]s * %[1]s + 0.5 * %[4]s", "0.5 * %[1]s - 0.2 * %[3]s * %[2]s + 0.5 * %[4]s", "tanh(0.6 * %[1]s + 0.15 * %[2]s * %[3]s + %[4]s)",
		"0.6 * sin(%[1]s) * cos(0.5 * %[2]s + %[3]s) + 0.5 * %[4]s", "max(0.8 * %[1]s, 0.1 * %[2]s * %[3]s + %[4]s + 0.02)"), last, other, a, b)
}

// shifted subtracts each row's maximum, as a softmax does. In about half the cases that does not cancel out.
func (d *smooth) shifted() {
	s, axis := d.rows()
	x, others, k := d.distinct(s), s.without(axis), index{name: d.name("k"), dim: s.indexes[axis].dim}
	if d.sizes.of(k.dim) == 0 {
		d.assign()
		return
	}
	local := func(s scope, value string) *buffer {
		b := d.set(d.buffer("v", s.axes()), s, value)
		if !d.chance(10) {
			d.pool = d.pool[:len(d.pool)-1]
		}
		return b
	}
	inRow := func(b *buffer) string { return b.at(s.replaced(axis, k.name)...).text }
	top := local(others, fmt.Sprintf("max(%s%s)", inRow(x), over([]index{k}).ranges()))
	scale := d.oneOf("", "", "", " * 0.5", " / 3", " * "+d.floatParam())
	e := local(s, fmt.Sprintf(d.oneOf("exp((%s - %s)%s)", "exp((%s - %s)%s)", "exp((-%[2]s + %[1]s)%[3]s)", "exp((%[1]s - %[2]s)%[3]s) + 0.1", "exp2((%s - %s)%s)"), x.in(s), top.in(others), scale))
	if d.chance(15) {
		d.change(e, "%s *= %s%s%s", brackets(s.names()), d.oneOf("1.5", e.in(s)), s.ranges(), d.guard(s))
	}
	total := local(others, fmt.Sprintf("sum(%s%s)", d.oneOf(inRow(e), inRow(e), fmt.Sprintf("exp(%s - %s)", inRow(x), top.in(others))), over([]index{k}).ranges()))
	row := others.names()
	if len(row) > 0 && d.chance(15) {
		row[0] += " / 2"
	}
	d.define(s, fmt.Sprintf(d.oneOf("%[1]s / %[2]s", "%[1]s / %[2]s", "%[1]s / (%[2]s + 0.5)", "%[1]s * %[1]s / %[2]s", "%[4]s - %[3]s - log(%[2]s)", "%[3]s + log(%[2]s)",
		"%[3]s - log(%[2]s)", "select(«%[4]s > 0.1», %[1]s, 0) / %[2]s", "select(«%[4]s > 0.1», %[1]s, 0.5) / %[2]s"), e.in(s), total.at(row...).text, top.in(others), x.in(s)))
}

// distinct returns an array in which no two elements tie.
func (d *smooth) distinct(s scope) *buffer {
	if d.chance(40) {
		return d.buffer("x", s.axes())
	}
	return d.define(s, d.expr(s, d.IntN(2))+" + "+d.buffer("x", s.axes()).in(s))
}

func (d *smooth) sorting() {
	s, _ := d.rows()
	axes, last := s.axes(), len(s.indexes)-1
	x, length := d.distinct(s), d.sizes.of(axes[last])
	switch roll := d.IntN(100); {
	case roll < 35 && length > 0:
		k := d.fixedDim("Top", 1+d.IntN(min(length, 4)))
		values := d.temp(append(axes[:last:last], k))
		d.write([]*buffer{values}, true, values.name, fmt.Sprintf(", _ = topk(%s, %s)", x.name, k.name))
	case roll < 50:
		order := "«argsort(" + x.name + ")»" + brackets(s.names())
		d.define(s, d.array(axes...).at(s.replaced(last, order)...).text)
	case roll < 60 && length > 0:
		others := s.without(last)
		d.define(others, fmt.Sprintf("sort(%s)%s", x.name, brackets(s.replaced(last, axes[last].name+" / 2"))))
	default:
		d.defineWhole(axes, "sort(%s)", fmt.Sprintf(d.oneOf("%s", "-%s", "0.5 * %s + 0.1"), x.name))
	}
}

// leading returns axes to go before some others, within the room that those leave.
func (d *smooth) leading(others ...*dim) []*dim {
	axes := d.shape()
	axes = axes[d.IntN(len(axes)+1):]
	for len(axes) > 0 && d.count(axes)*d.count(others) > d.maxPoints {
		axes = axes[1:]
	}
	return slices.Clip(axes)
}

func (d *smooth) fourier() {
	length := d.fixedDim("Length", pick(d.generator, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 30))
	axes := append(d.leading(length), length)
	parts := []string{d.array(axes...).name, d.array(axes...).name}
	if d.chance(40) {
		parts[d.IntN(2)] = d.oneOf("0", "0", d.floatParam())
	}
	call := fmt.Sprintf("ifft(%s, %s)", parts[0], parts[1])
	if d.chance(60) {
		call = fmt.Sprintf("fft(%[1]s * %[3]s, %[2]s * %[3]s)", parts[0], parts[1], fmt.Sprintf("%.2f", math.Pow(float64(d.sizes[length]), -0.75)))
	}
	re, im := d.temp(axes), d.temp(axes)
	switch d.IntN(5) {
	case 0:
		d.write([]*buffer{re}, true, re.name, ", _ = "+call)
	case 1:
		d.write([]*buffer{im}, true, "_, "+im.name, " = "+call)
	default:
		d.write([]*buffer{re, im}, true, re.name+", "+im.name, " = "+call)
	}
}

func (d *smooth) sparse() {
	rows, cols := pick(d.generator, d.axes...), pick(d.generator, d.axes...)
	// Its rows are short.
	room := d.maxPoints
	d.maxPoints = 1
	a, _ := d.matrix(d.typ, rows, cols)
	d.maxPoints = room
	both := d.scopeOver([]*dim{rows, cols})
	i, j := both.indexes[0], both.indexes[1]
	entry := inert(a.in(both))
	switch roll := d.IntN(100); {
	case roll < 35:
		s := over([]index{i})
		j.span = fmt.Sprintf("stored(«%s», %s)", a.name, i.name)
		inner := pick(d.generator, scope{}, s).with(j)
		body := fmt.Sprintf(d.oneOf("0.3 * %s * %s", "0.2 * %s + %s", "sin(%s * %s)"), entry, d.along(inner, j, d.IntN(2)))
		// Its entries count, not its columns.
		j.dim = &dim{}
		d.sizes[j.dim] = 8
		d.define(s, d.reduceOver([]index{j}, body, d.guard(inner)))
		return
	case roll < 45 && rows == cols:
		s := over([]index{i})
		d.define(s, fmt.Sprintf("0.2 * «%s» * %s", a.at(i.name, i.name).text, d.along(s, i, 1)))
		return
	case roll < 70:
		i, j = j, i
	}
	s := over([]index{i})
	if extra := pick(d.generator, d.axes...); d.chance(30) && d.count([]*dim{rows, cols, extra}) <= room {
		s = s.with(index{name: d.name("l"), dim: extra})
	}
	inner := pick(d.generator, s, s.without(0)).with(j)
	d.define(s, d.stored(fmt.Sprintf("0.1 * sum(%s * (%s) for %s in %s)", d.oneOf(entry, "-"+entry), d.along(inner, j, d.IntN(2)), j.name, j.dim.name)))
}

// layer calls the library.
func (d *smooth) layer() {
	short := func(prefix string, most int) *dim { return d.dim(d.name(prefix), 1+d.IntN(most)) }
	width := short("Width", 6)
	if filled := filter(d.axes, func(axis *dim) bool { return d.sizes[axis] > 0 }); len(filled) > 0 && d.chance(70) {
		width = pick(d.generator, filled...)
	}
	lead := d.leading(width, width)
	axes := append(lead, width)
	vector := func(axis *dim) string { return d.oneOf(d.array(axis).name, d.array(axis).name, d.floatParam()) }
	switch d.IntN(10) {
	case 0:
		d.defineWhole(axes, "nn.%s(%s)", d.oneOf("softmax", "log_softmax"), d.array(axes...).name)
	case 1:
		d.defineWhole(axes, "nn.layer_norm(%s, %s, %s, 0.1)", d.array(axes...).name, vector(width), vector(width))
	case 2:
		d.defineWhole(axes, "nn.rms_norm(%s, %s, 0.1)", d.array(axes...).name, vector(width))
	case 3:
		out := short("Out", 6)
		d.defineWhole(append(lead, out), "tanh(0.5 * nn.linear(%s, %s, %s))", d.array(axes...).name, d.array(out, width).name, vector(out))
	case 4, 5:
		queries, keys, values := short("Queries", 5), short("Keys", 5), short("Values", 4)
		lead = d.leading(queries, keys, width)
		shared := pick(d.generator, lead, nil)
		d.defineWhole(append(lead, queries, values), "nn.%s(%s, %s, %s)", d.oneOf("attention", "causal_attention"),
			d.array(append(lead, queries, width)...).name, d.array(append(shared, keys, width)...).name, d.array(append(shared, keys, values)...).name)
	case 6, 7:
		d.imageLayer()
	case 8:
		if slices.Contains(d.sizes.shape(lead), 0) {
			lead, axes = nil, []*dim{width}
		}
		d.defineWhole(nil, "nn.cross_entropy(%s, %s)", d.array(axes...).name, d.keys(lead, width, 0).name)
	default:
		d.defineWhole(axes, "nn.dropout(%s, 0.25, %s, 1)", d.array(axes...).name, d.param(plan.I32, d.Uint64N(100)))
	}
}

func (d *smooth) imageLayer() {
	fixed := func(prefix string, size int) *dim { return d.fixedDim(prefix, size) }
	channels, h, w := fixed("Channels", 1+d.IntN(3)), 3+d.IntN(4), 3+d.IntN(4)
	image := []*dim{channels, fixed("Height", h), fixed("Breadth", w)}
	lead := d.leading(append(image, image...)[:5]...)
	if d.chance(30) {
		x := d.distinct(d.scopeOver(append(lead, image...)))
		d.defineWhole(append(lead, channels, fixed("Height", h/2), fixed("Breadth", w/2)), "nn.max_pool2d(%s, 2)", x.name)
		return
	}
	filters, size, stride, padding := fixed("Filters", 1+d.IntN(3)), 1+d.IntN(3), 1+d.IntN(2), d.IntN(3)
	result := func(prefix string, n int) *dim { return fixed(prefix, (n+2*padding-size)/stride+1) }
	side := fixed("Side", size)
	d.defineWhole(append(lead, filters, result("Height", h), result("Breadth", w)), "0.3 * nn.conv2d(%s, %s, %d, %d)",
		d.array(append(lead, image...)...).name, d.array(filters, channels, side, side).name, stride, padding)
}
