package specgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// shorthand draws a statement that the checker expands, along with its expansion.
func (g *generator) shorthand() {
	pick(g, (*generator).ellipsis, (*generator).ellipsis, (*generator).subArray, (*generator).subArray, (*generator).reshape, (*generator).padded,
		(*generator).strided, (*generator).swap, (*generator).scalarResults)(g)
}

var reusableFuncs = []string{
	"project(x, w) -> y: y[..., j] = sum(x[..., k] * w[j, k] for k)",
	"shortfall(x) -> y: |\n  top[...] = max(x[..., k] for k)\n  y[..., j] = top[...] - x[..., j]",
	"slope(x) -> y: y[..., j] = x[..., j + 2] - x[..., j - 1] for j in len(x, -1)",
	"butterfly(a, b): a + b, a - b",
	"ranked(a, b): |\n  lo, hi = a, b\n  if a > b {\n    lo, hi = hi, lo\n  } else {\n    if a == b { hi += 1 }\n  }\n  lo, hi",
	"tally(a, b): |\n  up, down = 0, 0\n  for turn in 3 {\n    if a > b && turn > 0 { up += a } else { down -= b }\n  }\n  up, down",
}

// defineBoth is define for a statement whose subscripts, value and ranges differ from those written out.
func (g *generator) defineBoth(s scope, text string, plain expr) {
	b := g.result(plain.typ, plain.magnitude, s.axes())
	g.emit(b, "%s", text)
	g.lastStmt().defines = true
	g.writtenOut("%s = %s%s", b.at(s.names()...).text, plain.text, s.ranges())
}

// tameInput returns a name for whole numbers no larger than small, if typ is a float.
func (g *generator) tameInput(typ plan.Type, axes []*dim) *buffer {
	b := g.array(typ, axes)
	if b.typ.Value() != typ || typ.IsFloat() && b.holds.bound > small {
		return g.input(typ, axes)
	}
	return b
}

func (g *generator) ellipsis() {
	axes, typ := g.rowShape(), g.numberType()
	s, last := g.scopeOver(axes), len(axes)-1
	x, at, k := g.tameInput(typ, axes), s.names(), g.name("k")
	j, row, n := at[last], append(slices.Clone(at[:last]), k), axes[last].name
	switch roll := g.IntN(3); {
	case roll == 0 && g.count(axes)*small < g.maxPoints:
		to := g.dim(g.name("To"), g.size(1, 7))
		w := g.tameInput(typ, []*dim{to, axes[last]})
		s.indexes[last].dim = to
		g.defineBoth(s, fmt.Sprintf(" = project(%s, %s)", x.name, w.name), call(typ, x.holds.times(w.holds).repeated(g.count(axes[last:])),
			"sum(%s * %s for "+k+" in "+n+")", x.at(row...), w.at(j, k)))
	case roll == 1:
		g.defineBoth(s, fmt.Sprintf(" = shortfall(%s)", x.name), call(typ, x.holds.repeated(2), "max(%s for "+k+" in "+n+") - %s", x.at(row...), x.at(at...)))
	default:
		// These have fewer leading axes, and broadcast.
		from, first := g.IntN(last+1), g.IntN(last+1)
		z, scale := g.tameInput(typ, axes[from:]), g.tameInput(typ, axes[first:last])
		g.defineBoth(s, fmt.Sprintf("[..., %s] = %s[..., %[1]s] - %[3]s[..., %[4]s - 1 - %[1]s] * %[5]s[...] for %[1]s in %[4]s", j, x.name, z.name, n, scale.name),
			call(typ, x.holds.plus(z.holds.times(scale.holds)), "%s - %s * %s",
				x.at(at...), z.at(append(slices.Clone(at[from:last]), n+" - 1 - "+j)...), scale.at(at[first:last]...)))
	}
}

func (g *generator) subArray() {
	layers := []*dim{g.dim(g.name("Layers"), 1+g.IntN(3))}
	if g.chance(25) {
		layers = append(layers, layers[0])
	}
	axes, typ := g.rowShape(), g.numberType()
	if g.count(slices.Concat(layers, axes)) > g.maxPoints {
		axes = layers[:1]
	}
	s, w := g.scopeOver(axes), g.input(typ, slices.Concat(layers, axes))
	x := g.tameInput(typ, axes[g.IntN(len(axes)):])
	from, to := convertAll(layers, g.somewhere), convertAll(layers, g.somewhere)
	whole := g.sum(w.at(from...), "-", x.at())
	plain := g.sum(w.at(slices.Concat(from, s.names())...), "-", x.at(s.names()[len(axes)-len(x.axes):]...))
	if g.chance(40) {
		g.defineBoth(s, " = "+whole.text, plain)
		return
	}
	op, format := pick(g, "=", "max="), "%s"
	if !typ.IsFloat() {
		op = pick(g, op, "+=", "^=")
	} else {
		format = "mod(floor(%s), 8)"
	}
	g.emit(w, "%s %s "+format, brackets(to), op, whole.text)
	g.writtenOut("%s %s "+format+"%s", w.at(slices.Concat(to, s.names())...).text, op, plain.text, s.ranges())
}

func (g *generator) reshape() {
	axes, typ := g.rowShape(), g.numberType()
	x, reshaped := g.tameInput(typ, axes), slices.Clone(axes)
	g.Shuffle(len(reshaped), func(i, j int) { reshaped[i], reshaped[j] = reshaped[j], reshaped[i] })
	if g.chance(30) {
		reshaped = slices.Insert(reshaped, g.IntN(len(axes)+1), g.fixedDim("One", 1))
	}
	s := g.scopeOver(reshaped)
	flat, subscripts := s.position(), make([]string, len(axes))
	for axis, d := range slices.Backward(axes) {
		subscripts[axis], flat = flat+" % "+d.name, flat+" / "+d.name
	}
	extents := convertAll(reshaped, func(d *dim) string { return d.name })
	source := pick(g, x.name, x.name+" * 1", fmt.Sprintf("reshape(%s, %s)", x.name, strings.Join(extents, " * ")))
	g.defineBoth(s, fmt.Sprintf(" = reshape(%s, %s)", source, strings.Join(extents, ", ")), x.at(subscripts...))
}

func (g *generator) padded() {
	axes, typ := g.rowShape(), g.numberType()
	s, last := g.scopeOver(axes), len(axes)-1
	x, n := g.tameInput(typ, axes), axes[last].name
	edge := pick(g, "zero", "3", "clamp", "wrap", "mirror")
	read := func(offset string) expr {
		at := s.names()
		j := at[last] + offset
		period := fmt.Sprintf("max(2 * %s - 2, 1)", n)
		switch edge {
		case "clamp":
			at[last] = fmt.Sprintf("clamp(%s, 0, %s - 1)", j, n)
		case "wrap":
			at[last] = fmt.Sprintf("mod(%s, %s)", j, n)
		case "mirror":
			at[last] = fmt.Sprintf("min(mod(%s, %s), %[2]s - mod(%[1]s, %[2]s))", j, period)
		default:
			at[last] = j
			return expr{fmt.Sprintf("select(%s >= 0 && %[1]s < %s, %s, %s)", j, n, x.at(at...).text, strings.Replace(edge, "zero", "0", 1)), typ, x.holds}
		}
		return x.at(at...)
	}
	g.defineBoth(s, fmt.Sprintf(" = slope(padded(%s, %s))", pick(g, x.name, x.name+" * 1"), edge), g.sum(read(" + 2"), "-", read(" - 1")))
}

// strided has a range with a step, in a statement or in a reduction.
func (g *generator) strided() {
	axes, typ := g.rowShape(), g.numberType()
	s, axis := g.scopeOver(axes), g.IntN(len(axes))
	x := g.summable(g.combined(typ, s), g.count(axes))
	lo, step, i := pick(g, "0", "1", "5", g.param(plan.I32, g.Uint64N(9))), pick(g, 1, 2, 2, 3, 7, 64), s.indexes[axis]
	stepped := scope{indexes: slices.Clone(s.indexes)}
	stepped.indexes[axis].span = fmt.Sprintf("range(%s, %s, %d)", lo, i.dim.name, step)
	taken := fmt.Sprintf(" if %s >= %s && (%[1]s - %[2]s) %% %[3]d == 0", i.name, lo, step)
	if g.chance(50) {
		b := g.shared("v", typ, axes)
		b.input = true
		b.store(x.magnitude)
		g.emit(b, "%s = %s%s", brackets(s.names()), x.text, stepped.ranges())
		g.writtenOut("%s = %s%s%s", b.at(s.names()...).text, x.text, s.ranges(), taken)
		return
	}
	kept, name := scope{indexes: slices.Delete(slices.Clone(s.indexes), axis, axis+1)}, pick(g, "sum", "max", "argmin")
	plain := expr{fmt.Sprintf("%s(%s%s%s)", name, x.text, scope{indexes: []index{i}}.ranges(), taken), typ, x.repeated(g.count(axes))}
	if name == "argmin" {
		plain.typ = plan.I32
	}
	g.defineBoth(kept, fmt.Sprintf("%s = %s(%s%s)%s", brackets(kept.names()), name, x.text, scope{indexes: stepped.indexes[axis : axis+1]}.ranges(), kept.ranges()), plain)
}

// swap assigns two buffers at once, each from the other's elements.
func (g *generator) swap() {
	s := g.scopeOver(g.rowShape())
	a, b := g.input(g.numberType(), s.axes()), g.input(g.valueType(), s.axes())
	from := func(target, source *buffer) string {
		return g.replace(target, g.convert(target.typ.Value(), g.elsewhere(source, s))).text
	}
	intoA, intoB, cond := from(a, b), from(b, a), "true"
	clause := s.ranges()
	if g.chance(40) {
		cond = g.convert(plan.Bool, g.elsewhere(a, s)).text
		clause += " if " + cond
	}
	g.emitAll([]*buffer{a, b}, s.names(), intoA+", "+intoB+clause)
	at := brackets(s.names())
	g.writtenOut("%[1]s_if%[3]s = %[7]s%[4]s; %[1]s_new%[3]s = %[5]s%[4]s; %[2]s%[3]s = %[6]s%[4]s if %[1]s_if%[3]s; %[1]s%[3]s = %[1]s_new%[3]s%[4]s if %[1]s_if%[3]s",
		a.name, b.name, at, s.ranges(), intoA, intoB, cond)
}

// scalarResults calls a func with two results, on elements or on whole arrays.
func (g *generator) scalarResults() {
	s, typ := g.scopeOver(g.rowShape()), g.numberType()
	x, y := g.tameInput(typ, s.axes()), g.tameInput(typ, s.axes())
	f := pick(g, [3]string{"butterfly", "%s + %s", "%s - %s"},
		[3]string{"ranked", "select(%[1]s > %[2]s, %[2]s, %[1]s)", "select(%[1]s > %[2]s, %[1]s, select(%[1]s == %[2]s, %[2]s + 1, %[2]s))"},
		[3]string{"tally", "select(%[1]s > %[2]s, 2 * %[1]s, 0)", "select(%[1]s > %[2]s, -%[2]s, -(3 * %[2]s))"})
	m := x.holds.or(y.holds).repeated(3)
	results, at, ranges := []*buffer{g.result(typ, m, s.axes()), g.result(typ, m, s.axes())}, s.names(), s.ranges()
	if g.chance(40) {
		at, ranges = nil, ""
	}
	a, b := x.at(at...), y.at(at...)
	g.emitAll(results, at, fmt.Sprintf("%s(%s, %s)%s", f[0], a.text, b.text, ranges))
	g.lastStmt().defines = true
	g.writtenOut("%s = %s%s; %s = %s%[3]s", results[0].at(at...).text, call(typ, m, f[1], a, b).text, ranges, results[1].at(at...).text, call(typ, m, f[2], a, b).text)
}
