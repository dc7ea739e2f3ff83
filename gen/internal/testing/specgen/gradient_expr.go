package specgen

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// Each of these is defined for all operands, and grows no faster than they do.
var (
	squashes    = []string{"tanh(%s)", "sin(%s)", "cos(%s)", "atan(%s)", "erf(%s)", "sigmoid(%s)", "erfc(%s)"}
	gentleUnary = []string{
		"(-%s)", "(0.7 * %s + 0.2)", "(%s / 3)", "sqrt(1 + %[1]s * %[1]s)", "rsqrt(0.5 + %[1]s * %[1]s)", "exp(-%[1]s * %[1]s)", "exp(sin(%s))",
		"exp2(tanh(%s))", "expm1(sin(%s))", "log(1.5 + sin(%s))", "log2(2 + cos(%s))", "log10(1.5 + tanh(%s))", "log1p(%[1]s * %[1]s)",
		"tan(0.8 * sin(%s))", "asin(0.8 * sin(%s))", "acos(0.8 * tanh(%s))", "sinh(cos(%s))", "cosh(sin(%s))", "pow(sin(%s), 3)", "pow(tanh(%s), 2)",
		"pow(2 + sin(%s), -1.5)", "pow(1.5, tanh(%s))", "(1 / (1.5 + cos(%s)))", "nn.gelu(%s)", "nn.silu(%s)",
	}
	gentleBinary = []string{
		"(%s + %s)", "(%s - %s)", "(%s * sin(%s))", "(tanh(%s) * %s)", "(%s / (1.5 + sin(%s)))", "pow(1.5 + sin(%s), tanh(%s))",
		"atan2(%s, 1.5 + cos(%s))", "atan2(1.5 + sin(%s), %s)", "hypot(%s, 1.5 + sin(%s))", "fma(%[1]s, cos(%[2]s), %[2]s)",
	}
	// The offsets keep the kinks away from 0, which a boundary or a guard gives exactly.
	kinkedUnary = []string{
		"abs(%s - 0.1)", "nn.relu(%s + 0.1)", "min(%s, 0.3)", "max(-0.2, %s)", "clamp(%s, -0.4, 0.6)", "mod(%s + 0.1, 0.7)",
		"(%[1]s * sign(«%[1]s» - 0.1))", "(%[1]s - floor(«%[1]s» + 0.3))", "(%[1]s * ceil(«sin(%[1]s)» + 0.3))", "(%[1]s + trunc(«%[1]s» + 0.3))",
		"(%[1]s - round(«%[1]s» + 0.1))",
		// What is skipped here has no finite value or slope.
		"select(«%[1]s > 0.3», sqrt(%[1]s), 0)", "select(«%[1]s <= 0.4», %[1]s, log(%[1]s))", "select(«abs(%[1]s) > 0.6», 0.5 / %[1]s, 1)",
		"select(«%[1]s > -0.8 && %[1]s < 0.8», asin(%[1]s), -%[1]s)", "select(«%[1]s < 0.3 || log(%[1]s) > 0.1», 0.5, pow(%[1]s, 0.5))",
		"select(«%[1]s > 0.3 && sqrt(%[1]s) < 0.9», rsqrt(%[1]s), %[1]s)", "select(«%[1]s > 0.3», select(«%[1]s < 0.9», acos(%[1]s), 0), 0.25)",
	}
	kinkedBinary = []string{
		"max(%s, %s + 0.05)", "min(%s - 0.05, %s)", "max(%s, 0.1, -%s - 0.05)", "clamp(%[1]s, sin(%[2]s) - 0.45, 0.7 + 0.1 * cos(%[2]s))",
		"mod(%s + 0.1, 1.5 + 0.2 * sin(%s))", "select(«%[2]s > 0.3», %[1]s * log(%[2]s), %[1]s)", "select(«%[1]s > 0.3», pow(%[1]s, sin(%[2]s)), %[2]s)",
	}
)

var smoothFuncs = []string{
	"bent(a): |\n  if a > 0.3 {\n    r = log(a)\n  } else if a < -0.3 {\n    r = sqrt(-a)\n  } else {\n    r = a * a\n  }\n  r + a",
	"horner(a, b): |\n  acc = b\n  for turn in 4 {\n    acc = 0.8 * acc * sin(a) + cast(turn, a) / 4\n  }\n  acc",
	"orbit(a, b, turns): |\n  u, w = a, b\n  for turn in reversed(turns) {\n    u, w = u + 0.3 * sin(w), w - 0.1 * cast(turn, a) * tanh(u)\n  }\n  u - 0.5 * w",
	"halved(a): |\n  r = a\n  for turn in 5 {\n    if abs(r) > 0.3 { r *= 0.6 }\n  }\n  r",
	"woven(a, b): |\n  r = a\n  for turn in 3 {\n    for inner in turn {\n      if r > 0.35 { r -= 0.3 * sqrt(r) * cos(b) } else { r += 0.2 * b }\n    }\n  }\n  r",
	"swept(row, n, a): |\n  r, total = a, a * a\n  for turn in n {\n    r, total = 0.6 * sin(r + row[turn] * a), total + 0.1 * r * row[n - 1 - turn]\n  }\n  r + tanh(total)",
	"spun(a, b): a * cos(b), a * sin(b) + b",
}

func (d *smooth) real(text string) string { return fmt.Sprintf("%v(%s)", d.typ, text) }

func (d *smooth) squashed(text string) string { return fmt.Sprintf(d.oneOf(squashes...), text) }

// stored returns a value that does not grow from statement to statement for long.
func (d *smooth) stored(text string) string {
	if d.chance(30) {
		return d.squashed(text)
	}
	return text
}

func (d *smooth) expr(s scope, depth int) string {
	if depth == 0 {
		return d.leaf(s)
	}
	operand := func() string { return d.expr(s, d.IntN(depth)) }
	switch roll := d.IntN(100); {
	case roll < 12:
		return d.squashed(operand())
	case roll < 32:
		return fmt.Sprintf(d.oneOf(gentleUnary...), operand())
	case roll < 42:
		return fmt.Sprintf("(0.6 * %s * %s)", d.leaf(s), d.leaf(s))
	case roll < 68 || d.gentle:
		return fmt.Sprintf(d.oneOf(gentleBinary...), operand(), operand())
	case roll < 80:
		return fmt.Sprintf(d.oneOf(kinkedUnary...), operand())
	case roll < 87:
		return fmt.Sprintf(d.oneOf(kinkedBinary...), operand(), operand())
	case roll < 93 || s.whole:
		return fmt.Sprintf("select(%s, %s, %s)", d.test(s), operand(), operand())
	}
	return d.reduce(s, depth-1)
}

// test returns a condition.
func (d *smooth) test(s scope) string {
	tests := []string{d.leaf(s) + d.oneOf(" > 0.15", " < -0.15", " <= 0.45", " >= -0.45")}
	if d.chance(30) {
		tests[0] = fmt.Sprintf(d.oneOf("%s && %s < 0.55", "%s || %s > 0.55", "!(%s) || %s < -0.55"), tests[0], d.leaf(s))
	}
	if len(s.indexes) > 0 && !s.whole {
		i, j := pick(d.generator, s.indexes...).name, pick(d.generator, s.indexes...).name
		tests = append(tests, d.oneOf(i+" % 2 == 0", i+" > 0", i+" <= "+j, i+" + "+j+" != 2"))
	}
	return inert(d.oneOf(tests...))
}

// guard returns the condition of a statement or a reduction, or most often none.
func (d *smooth) guard(s scope) string {
	if d.gentle || !d.chance(25) {
		return ""
	}
	return " if " + d.test(s)
}

func (d *smooth) floatParam() string {
	return d.param(d.typ, tensor.FromFloat(d.typ, 2*d.Float64()-1))
}

func (d *smooth) leaf(s scope) string {
	switch roll := d.IntN(100); {
	case roll < 6:
		return d.floatParam()
	case roll < 16 && len(d.loops) > 0:
		return d.ofPass(s)
	case roll < 19 && len(s.indexes) > 0 && !s.whole:
		return fmt.Sprintf("(%s * cos(%s))", d.leaf(s), d.real(pick(d.generator, s.indexes...).name))
	case roll < 21:
		return d.held(s)
	}
	readable := filter(d.pool, func(b *buffer) bool { return d.reaches(s, b) })
	if len(readable) == 0 || d.chance(20) {
		axes := s.axes()
		if len(axes) > 1 && d.chance(40) {
			axes = axes[d.IntN(len(axes)):]
		}
		return d.load(d.input(axes), s)
	}
	return d.load(d.recent(readable), s)
}

// held returns an input's element times itself with the slope 0.
func (d *smooth) held(s scope) string {
	b := d.buffer("fixed", s.axes())
	element := b.name
	if !s.whole {
		element = b.in(s)
	}
	return fmt.Sprintf("(%s * «stopgrad(%[1]s)»)", element)
}

// load reads b, at times far outside it or in a way that meets an element several times.
func (d *smooth) load(b *buffer, s scope) string {
	if s.whole || !d.chance(20) {
		return d.generator.load(b, s).text
	}
	var subscripts []string
	for _, axis := range b.axes {
		matching := filter(s.indexes, func(i index) bool { return i.dim == axis })
		if len(matching) == 0 {
			return d.generator.load(b, s).text
		}
		formats := []string{"%[1]s", "%[1]s %% 3", "%[1]s / 3", "(%[1]s + 1) %% %[2]s", "min(%[1]s + 1, %[2]s - 1)", "(%[1]s + %[3]s) %% %[2]s", "%[1]s &^ 1"}
		if b.boundary != "" {
			formats = append(formats, "%[1]s - 23", "%[1]s + %[2]s", "-%[1]s", "3 * %[1]s - 4", "%[1]s - %[3]s", "%[1]s + %[3]s - 1", "%[1]s + 1", "%[1]s - 1",
				"5 - 2 * %[1]s", "%[1]s + "+d.param(plan.I32, tensor.FromInt(plan.I32, d.Int64N(19)-9)))
		}
		subscripts = append(subscripts, fmt.Sprintf(d.oneOf(formats...), pick(d.generator, matching...).name, axis.name, pick(d.generator, s.indexes...).name))
	}
	return b.at(subscripts...).text
}

// along returns an expression in s that varies with k, which is among its indexes.
func (d *smooth) along(s scope, k index, depth int) string {
	others := filter(s.indexes, func(i index) bool { return i.dim != k.dim })
	inner := scope{indexes: append(others, k)}
	candidates := filter(d.pool, func(b *buffer) bool { return slices.Contains(b.axes, k.dim) && d.reaches(inner, b) })
	if len(candidates) == 0 || d.chance(20) {
		axes := inner.axes()
		candidates = []*buffer{d.input(axes[d.IntN(len(axes)):])}
	}
	element := d.load(d.recent(candidates), inner)
	switch {
	case d.chance(35):
		return element
	case d.chance(40):
		return element + " * " + d.leaf(s)
	}
	return fmt.Sprintf(d.oneOf(gentleBinary...), element, d.expr(s, depth))
}

// reduce returns a reduction over one or two new indexes, if there is room for them.
func (d *smooth) reduce(s scope, depth int) string {
	var added []index
	for range 1 + d.IntN(4)/3 {
		if k := (index{name: d.name("k"), dim: pick(d.generator, d.axes...)}); d.points(s.with(added...).with(k)) <= d.maxPoints {
			added = append(added, k)
		}
	}
	if len(added) == 0 {
		return d.leaf(s)
	}
	inner := s.with(added...)
	return d.reduceOver(added, d.along(inner, added[len(added)-1], depth), d.guard(inner))
}

// reduceOver returns any reduction of body, scaled to stay near 1 and finite even if it is empty.
func (d *smooth) reduceOver(indexes []index, body, guard string) string {
	s := over(indexes)
	clause, n := s.ranges()+guard, float64(d.count(s.axes()))
	full := guard == "" && !slices.ContainsFunc(indexes, func(i index) bool { return i.span != "" || d.sizes.of(i.dim) == 0 })
	switch roll := d.IntN(100); {
	case roll < 40 || d.gentle && roll >= 70:
		return fmt.Sprintf("(%.3f * sum(%s%s))", math.Pow(n, -0.75), body, clause)
	case roll < 55 && full:
		return fmt.Sprintf("mean(%s%s)", body, clause)
	case roll < 55:
		return fmt.Sprintf("select(«any(true%s)», mean(%s%[1]s), 0.5)", clause, body)
	case roll < 70:
		return fmt.Sprintf("prod(1 + %.4f * sin(%s)%s)", 1/(n+1), body, clause)
	case full:
		return fmt.Sprintf("%s(%s%s)", d.oneOf("min", "max"), body, clause)
	}
	return fmt.Sprintf(d.oneOf("max(max(%s%s), -1.7)", "min(1.7, min(%s%s))"), body, clause)
}
