package specgen

import (
	"fmt"
	"math"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// small bounds the floats in inputs and boundaries, and those that tame gives. Every float buffer may hold as much.
const small = 8

// A magnitude says that a finite float is at most bound in size, and a multiple of 2^-fraction.
type magnitude struct {
	bound    float64
	fraction int
}

func (m magnitude) plus(n magnitude) magnitude {
	return magnitude{m.bound + n.bound, max(m.fraction, n.fraction)}
}

func (m magnitude) or(n magnitude) magnitude {
	return magnitude{max(m.bound, n.bound), max(m.fraction, n.fraction)}
}

func (m magnitude) times(n magnitude) magnitude {
	return magnitude{m.bound * n.bound, m.fraction + n.fraction}
}

func (m magnitude) repeated(n int) magnitude { return m.times(magnitude{bound: float64(n)}) }

// exactIn reports whether typ holds every value of magnitude m. Integers wrap, which is exact enough.
func (m magnitude) exactIn(typ plan.Type) bool {
	digits := 24
	if typ == plan.F64 {
		digits = 53
	}
	return !typ.IsFloat() || m.bound <= math.Ldexp(1, digits-m.fraction) && m.fraction <= digits
}

// An expr is the text of an operand. Its magnitude matters only if it is a float.
type expr struct {
	text string
	typ  plan.Type
	magnitude
}

// call returns format filled with operands.
func call(typ plan.Type, m magnitude, format string, operands ...expr) expr {
	return expr{fmt.Sprintf(format, convertAll(operands, func(e expr) any { return e.text })...), typ, m}
}

// tame returns a whole float no larger than small that depends on e. Other types stay as they are.
func (g *generator) tame(e expr) expr {
	if !e.typ.IsFloat() || e.bound <= small && e.fraction == 0 {
		return e
	}
	return call(e.typ, magnitude{bound: small}, pick(g, e.typ.String()+"(i32(%s) %% 9)", "mod(floor(%s), 8)"), e)
}

// finite returns a whole float no larger than small that depends on the float e, even if that is NaN or infinite.
func (g *generator) finite(e expr) expr {
	return call(e.typ, magnitude{bound: small}, e.typ.String()+"(i32(%s) %% 9)", e)
}

// unit returns a finite float no larger than 1 that depends on the float e.
func (g *generator) unit(e expr) expr {
	return call(e.typ, magnitude{1, 3}, "(0.125 * %s)", g.finite(e))
}

// summable returns e, tamed if a sum of n such values could be inexact or could fault.
func (g *generator) summable(e expr, n int) expr {
	if e.typ == plan.I32 && n >= 1<<15 {
		// A sum of 16-bit values faults where any other wraps.
		return call(e.typ, magnitude{}, "(%s + 1)", e)
	}
	if e.repeated(n).exactIn(e.typ) {
		return e
	}
	return g.tame(e)
}

func (g *generator) convert(typ plan.Type, e expr) expr {
	switch {
	case e.typ == typ:
		return e
	case typ == plan.Bool && e.typ.IsFloat():
		return call(typ, magnitude{}, "(%s > 1)", e)
	case typ == plan.Bool:
		return call(typ, magnitude{}, "(%s %% 3 != 0)", e)
	case e.typ == plan.Bool:
		e = call(plan.I32, magnitude{bound: 1}, "i32(%s)", e)
	case typ.IsFloat() && e.typ.IsInteger():
		e = call(e.typ, magnitude{bound: small}, "%s %% 9", e)
	case !e.exactIn(typ):
		e = g.tame(e)
	}
	if e.typ == typ {
		return e
	}
	return call(typ, e.magnitude, typ.String()+"(%s)", e)
}

func (g *generator) expr(typ plan.Type, s scope, depth int) expr {
	if depth <= 0 {
		return g.leaf(typ, s)
	}
	operand := func(typ plan.Type) expr { return g.expr(typ, s, depth-1-g.IntN(2)) }
	switch roll := g.IntN(100); {
	case roll < 10 && !s.whole:
		if over := g.reductionIndexes(s); over != nil {
			return g.reduce(typ, s, over, depth-1)
		}
	case roll < 18:
		cond, a, b := operand(plan.Bool), operand(typ), operand(typ)
		return call(typ, a.or(b.magnitude), "select(%s, %s, %s)", cond, a, b)
	case roll < 24:
		return g.convert(typ, operand(g.valueType()))
	}
	switch {
	case typ == plan.Bool:
		return g.boolExpr(operand)
	case typ.IsFloat():
		return g.floatExpr(operand(typ), operand)
	}
	return g.integerExpr(operand(typ), s, operand)
}

func (g *generator) boolExpr(operand func(plan.Type) expr) expr {
	switch roll := g.IntN(100); {
	case roll < 25:
		return call(plan.Bool, magnitude{}, pick(g, "(%s && %s)", "(%s || %s)", "(%s != %s)", "(%s && !%s)"), operand(plan.Bool), operand(plan.Bool))
	case roll < 30:
		return call(plan.Bool, magnitude{}, pick(g, "!isnan(%s)", "!isinf(%s)"), operand(g.floatType()))
	}
	a, comparison := operand(g.numberType()), pick(g, "<", "<=", ">", ">=", "!=", "==")
	if g.chance(50) {
		return call(plan.Bool, magnitude{}, fmt.Sprintf("(%%s %s %d)", comparison, g.IntN(4)), a)
	}
	return call(plan.Bool, magnitude{}, "(%s "+comparison+" %s)", a, operand(a.typ))
}

func (g *generator) floatExpr(a expr, operand func(plan.Type) expr) expr {
	typ := a.typ
	if g.chance(35) {
		type form struct {
			format string
			magnitude
		}
		whole := magnitude{bound: math.Ceil(a.bound)}
		f := pick(g,
			form{"(-%s)", a.magnitude}, form{"abs(%s)", a.magnitude}, form{"sign(%s)", magnitude{bound: 1}},
			form{pick(g, "floor", "ceil", "trunc", "round") + "(%s)", whole},
			form{"clamp(%s, -2, 5)", magnitude{5, a.fraction}}, form{"mod(%s, 4)", magnitude{4, a.fraction}},
			form{"(%s * 0.5)", a.times(magnitude{0.5, 1})}, form{"(%s * -3)", a.repeated(3)},
			form{"(%s + 1.25)", a.plus(magnitude{1.25, 2})}, form{"(%s - 100000001)", a.plus(magnitude{bound: 100000001})},
			form{"twice(%s)", a.repeated(2)})
		if f.exactIn(typ) {
			return call(typ, f.magnitude, f.format, a)
		}
	}
	b := operand(typ)
	switch roll := g.IntN(100); {
	case roll < 20:
		return call(typ, a.or(b.magnitude), pick(g, "min(%s, %s)", "max(%s, %s)"), a, b)
	case roll < 50:
		return g.product(a, b)
	case roll < 58:
		a, b = g.tame(a), g.tame(b)
		c := g.tame(operand(typ))
		return call(typ, a.times(b.magnitude).plus(c.magnitude), "fma(%s, %s, %s)", a, b, c)
	}
	return g.sum(a, pick(g, "+", "-"), b)
}

func (g *generator) sum(a expr, op string, b expr) expr {
	if !a.plus(b.magnitude).exactIn(a.typ) {
		a, b = g.tame(a), g.tame(b)
	}
	return call(a.typ, a.plus(b.magnitude), "(%s "+op+" %s)", a, b)
}

func (g *generator) product(a, b expr) expr {
	if !a.times(b.magnitude).exactIn(a.typ) {
		a, b = g.tame(a), g.tame(b)
	}
	return call(a.typ, a.times(b.magnitude), "(%s * %s)", a, b)
}

var consts = []string{"lookup: [3, 1, 4, 1, 5, 9, 2, 6]", "letters: {bytes: kiln}", `phrases: {bytes: ["` + strings.Join(phrases, `", "`) + `"]}`}

var funcs = []string{
	endless,
	residues,
	"twice(a): a + a",
	"mix(a, b): |\n  c = a ^ b\n  c * 31 + (c >> 3)",
	"collatz(start): |\n  at, steps = start & 63, 0\n  for turn in 12 while at > 1 {\n    at = select(at % 2 == 0, at / 2, 3 * at + 1)\n    steps += 1\n  }\n  steps",
	"fibonacci(a, b): |\n  old, now = a, b\n  for turn in i32(b & 3) {\n    old, now = now, old + now\n  }\n  now - 2 * old",
}

func (g *generator) integerExpr(a expr, s scope, operand func(plan.Type) expr) expr {
	typ := a.typ
	name := typ.String()
	switch roll := g.IntN(100); {
	case roll < 25:
		formats := []string{"(-%s)", "(^%s)", "(%s + 3)", "(%s * 5)", "(%s * 1664525)", "(%s / 3)", "(%s / 4)", "(%s %% 7)", "(%s %% 8)", "mod(%s, 5)",
			"(%s << 3)", "(%s >> 1)", "(%s & 21)", "clamp(%s, 2, 6)", "abs(%s)", "sign(%s)", "rotl(%s, 5)", "twice(%s)",
			name + "(" + pick(g, "popcount", "clz", "ctz") + "(%s))",
			name + "(" + pick(g, "i8", "u8", "i16", "u16") + "(%s))",
			name + "(bits(" + pick(g, "f16frombits", "bf16frombits") + "(%s & 0xbfff)) >> 9)",
			"(%s + " + name + "(" + pick(g, g.axes...).name + "))"}
		if !s.whole {
			formats = append(formats, name+"(lookup[%s & 7])", name+"(letters[%s & 3])")
		}
		if !s.reduced {
			formats = append(formats, name+"(collatz(%s))")
		}
		return call(typ, magnitude{}, pick(g, formats...), a)
	case roll < 30:
		return call(typ, magnitude{}, pick(g, "(%s << (%s & 127))", "(%s >> (%s & 127))", "rotl(%s, %s & 63)"), a, operand(g.integerType()))
	case roll < 50:
		formats := []string{"(%s / (%s | 1))", "(%s %% (%s | 1))", "mod(%s, %s | 1)", "select(%[2]s != 0, %[1]s / %[2]s, 7)",
			"mulhi(%s, %s)", "mix(%s, %s)", "min(%s, %s)", "max(%s, %s)", "(%s & %s)", "(%s | %s)", "(%s &^ %s)"}
		if !s.reduced {
			formats = append(formats, "fibonacci(%s, %s)")
		}
		return call(typ, magnitude{}, pick(g, formats...), a, operand(typ))
	}
	return call(typ, magnitude{}, "(%s "+pick(g, "+", "+", "-", "*", "^")+" %s)", a, operand(typ))
}

// reductionIndexes picks what a reduction inside s runs over, or returns nil if none is affordable.
func (g *generator) reductionIndexes(s scope) []index {
	var over []index
	for range pick(g, 1, 1, 1, 2) {
		k := index{name: g.name("k"), dim: pick(g, g.axes...)}
		if g.points(s.with(over...).with(k)) > g.maxPoints {
			break
		}
		if same := filter(s.with(over...).indexes, func(i index) bool { return i.dim == k.dim }); len(same) > 0 && g.chance(50) {
			k.span = fmt.Sprintf(pick(g, "%[1]s", "range(%[1]s, %[2]s)", "range(max(%[1]s - 2, 0), min(%[1]s + 3, %[2]s))"), same[0].name, k.dim.name)
		}
		over = append(over, k)
	}
	return over
}

// reduce returns some reduction over the given indexes, as a typ.
func (g *generator) reduce(typ plan.Type, s scope, over []index, depth int) expr {
	inner := s.with(over...)
	inner.reduced = true
	return g.reduceBody(typ, inner, over, func(typ plan.Type) expr {
		// A read of every point keeps the body from being the same at all of them.
		e := g.convert(typ, g.element(typ, inner))
		switch {
		case depth <= 0 || g.chance(30):
			return e
		case typ == plan.Bool:
			return call(typ, magnitude{}, "(%s != %s)", e, g.expr(typ, inner, depth-1))
		case g.chance(50):
			return g.product(e, g.expr(typ, inner, depth-1))
		}
		return g.sum(e, "-", g.expr(typ, inner, depth-1))
	})
}

func (g *generator) reduceBody(typ plan.Type, inner scope, over []index, body func(plan.Type) expr) expr {
	clause := scope{indexes: over}.ranges()
	if g.chance(20) {
		clause += " if " + g.expr(plan.Bool, inner, g.IntN(2)).text
	}
	reduction := func(name string, typ plan.Type, m magnitude, body expr) expr {
		return expr{name + "(" + body.text + clause + ")", typ, m}
	}
	switch roll := g.IntN(100); {
	case typ == plan.Bool:
		return reduction(pick(g, "any", "all"), typ, magnitude{}, body(typ))
	case roll < 8 && typ.IsInteger():
		return g.convert(typ, reduction("count", plan.I32, magnitude{}, body(plan.Bool)))
	case roll < 24 && typ.IsInteger() && len(over) == 1:
		return g.convert(typ, reduction(pick(g, "argmin", "argmax"), plan.I32, magnitude{}, body(g.numberType())))
	case roll >= 93:
		return reduction("prod", typ, magnitude{bound: 1}, g.factor(body(typ)))
	case roll >= 68:
		e := body(typ)
		return reduction(pick(g, "min", "max"), typ, e.magnitude, e)
	}
	n := g.count(scope{indexes: over}.axes())
	e := g.summable(body(typ), n)
	return reduction("sum", typ, e.repeated(n), e)
}

// factor returns a value of which a long product neither vanishes nor overflows.
func (g *generator) factor(e expr) expr {
	if e.typ.IsFloat() {
		return call(e.typ, magnitude{bound: 1}, "select(%s > 1, "+e.typ.String()+"(-1), 1)", e)
	}
	return call(e.typ, magnitude{}, "(%s | 1)", e)
}
