package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/gen/internal/data/tensor"
	"github.com/kiln/kiln/runtime/plan"
)

// The calls here are written out from their definitions, not from the library's source.

var plainFuncs = []string{
	`philox(seed, stream, n): |
  a, b, c, d = u32(n) / 4, u32(stream), u32(0), u32(0)
  for turn in 10 {
    p, q = u64(a) * 0xD2511F53, u64(c) * 0xCD9E8D57
    a, b, c, d = u32(q >> 32) ^ b ^ (u32(seed) + u32(turn) * 0x9E3779B9), u32(q), u32(p >> 32) ^ d ^ (u32(turn) * 0xBB67AE85), u32(p)
  }
  select(u32(n) % 4 == 0, a, select(u32(n) % 4 == 1, b, select(u32(n) % 4 == 2, c, d)))`,
	"fraction(seed, stream, n): (f32(philox(seed, stream, n) >> 9) + 0.5) / 8388608",
	`gaussian(seed, stream, n): |
  angle = 2 * pi * f64(fraction(seed, stream, n | 1))
  f32(sqrt(-2 * log(f64(fraction(seed, stream, n &^ 1)))) * select(n & 1 == 0, cos(angle), sin(angle)))`,
}

// phrases are the rows of a ragged table.
var phrases = []string{"kiln", "", "go", "vulkan"}

// standardScalars draws random numbers, reads a ragged table, or applies a function of floats.
func (g *generator) standardScalars() {
	s := g.scopeOver(g.rowShape())
	word := func() string {
		typ := pick(g, plan.I32, plan.U32)
		return pick(g, g.param(typ, tensor.FromInt(typ, int64(g.Uint32()))), g.element(typ, s).text, pick(g, s.names()...), "7")
	}
	at := brackets(s.names())
	args := fmt.Sprintf("(%s, %s, %s)", word(), word(), fmt.Sprintf(pick(g, "%s", "%s", "%s - 5", "u32(%s) * 2654435761"), s.names()[len(s.indexes)-1]))
	switch g.IntN(6) {
	case 0:
		g.defineBoth(s, at+" = random.bits"+args+s.ranges(), expr{text: "philox" + args, typ: plan.U32})
	case 1:
		g.defineBoth(s, at+" = floor(8 * random.uniform"+args+")"+s.ranges(), expr{"floor(8 * fraction" + args + ")", plan.F32, magnitude{bound: 8}})
	case 2:
		z := g.inexact(plan.F32, s, "random.normal%s", args)
		g.writtenOut("%s = gaussian%s%s", z.text, args, s.ranges())
	case 3:
		g.raggedTable(s)
	default:
		typ := g.floatType()
		x, y := g.tame(g.combined(typ, s)).text, g.tame(g.element(typ, s)).text
		g.inexact(typ, s, pick(g, "log10(abs(%[1]s) + 0.25)", "log10(%[1]s)", "hypot(%s, %s)", "hypot(%s * 1e30, %s * 1e30) * 1e-30", "erfc(%[1]s * 0.4)", "log(erfc(%[1]s))"), x, y)
	}
}

func (g *generator) raggedTable(s scope) {
	row, k := fmt.Sprintf("mod(%s, %d)", g.element(plan.I32, s).text, len(phrases)), g.name("k")
	plain := "0"
	for i, phrase := range phrases {
		total := 0
		for at, letter := range []byte(phrase) {
			total += (at + 1) * int(letter)
		}
		plain = fmt.Sprintf("select(%s == %d, %d, %s)", row, i, total, plain)
	}
	g.defineBoth(s, fmt.Sprintf("%s = sum((%s + 1) * phrases[%s, %[2]s] for %[2]s in len(phrases[%[3]s]))%[4]s", brackets(s.names()), k, row, s.ranges()),
		expr{text: "i32(" + plain + ")", typ: plan.I32})
}

// A layer is a call of package nn on x, whose values are near 1.
type layer struct {
	*generator
	typ plan.Type
	x   *buffer
	// s ranges over x. k is another index of its last axis, with the range overK.
	s        scope
	k, overK string
}

func (g *generator) network() {
	axes := g.rowShape()
	for len(axes) > 0 && g.count(axes) > g.maxPoints/16 {
		axes = axes[1:]
	}
	if len(axes) == 0 {
		axes = []*dim{g.dim(g.name("Width"), g.size(1, 257))}
	}
	l := &layer{generator: g, typ: g.floatType(), s: g.scopeOver(axes), k: g.name("k")}
	l.x, l.overK = l.operand(axes...), fmt.Sprintf(" for %s in %s", l.k, axes[len(axes)-1].name)
	pick(g, l.activation, l.softmax, l.norm, l.linear, l.attention, l.attention, l.convolution, l.maxPool, l.crossEntropy, l.dropout, l.adam)()
}

func (l *layer) operand(axes ...*dim) *buffer { return l.finiteInput(l.storedType(l.typ), axes, 1) }

func (l *layer) leading() scope { return scope{indexes: l.s.indexes[:len(l.s.indexes)-1]} }

func (l *layer) last() index { return l.s.indexes[len(l.s.indexes)-1] }

// here is x at the statement's point, and inRow at k in that point's row.
func (l *layer) here() string  { return l.x.at(l.s.names()...).text }
func (l *layer) inRow() string { return l.x.at(append(l.leading().names(), l.k)...).text }

// assign emits a call, whose element at the indexes of s is plain.
func (l *layer) assign(s scope, call, plain string) {
	b := l.private("r", l.typ, s.axes())
	b.inexact = true
	l.emit(b, " = nn.%s", call)
	l.lastStmt().defines = true
	l.writtenOut("%s = %s%s", b.at(s.names()...).text, plain, s.ranges())
}

func (l *layer) activation() {
	f := pick(l.generator, [2]string{"relu", "select(%s > 0, %[1]s, 0)"}, [2]string{"gelu", "%s * erfc(-%[1]s / sqrt(2.0)) / 2"}, [2]string{"silu", "%s / (1 + exp(-%[1]s))"})
	l.assign(l.s, f[0]+"(3 * "+l.x.name+")", fmt.Sprintf(f[1], "(3 * "+l.here()+")"))
}

func (l *layer) softmax() {
	// The library must not overflow where the written-out form leaves out the 100.
	name, plain := "softmax", fmt.Sprintf("exp(4 * %s) / sum(exp(4 * %s)%s)", l.here(), l.inRow(), l.overK)
	if l.chance(40) {
		name, plain = "log_softmax", "log("+plain+")"
	}
	l.assign(l.s, fmt.Sprintf("%s(4 * %s + 100)", name, l.x.name), plain)
}

func (l *layer) norm() {
	j := l.last()
	gain := l.operand(j.dim)
	if l.chance(50) {
		l.assign(l.s, fmt.Sprintf("rms_norm(%s, %s, 0.125)", l.x.name, gain.name),
			fmt.Sprintf("%s * %s / sqrt(mean(pow(%s, 2)%s) + 0.125)", l.here(), gain.at(j.name).text, l.inRow(), l.overK))
		return
	}
	bias, mean := l.operand(j.dim), "mean("+l.inRow()+l.overK+")"
	l.assign(l.s, fmt.Sprintf("layer_norm(%s, %s, %s, 0.125)", l.x.name, gain.name, bias.name),
		fmt.Sprintf("(%s - %s) * %s / sqrt(mean(pow(%s - %[2]s, 2)%[5]s) + 0.125) + %[6]s", l.here(), mean, gain.at(j.name).text, l.inRow(), l.overK, bias.at(j.name).text))
}

// axis returns an index of a new dim.
func (l *layer) axis(prefix string, most int) index {
	return index{name: l.name("j"), dim: l.dim(l.name(prefix), l.size(1, most))}
}

func (l *layer) linear() {
	j := l.axis("Out", 17)
	w, bias := l.operand(j.dim, l.last().dim), l.operand(j.dim)
	l.assign(l.leading().with(j), fmt.Sprintf("linear(%s, %s, %s)", l.x.name, w.name, bias.name),
		fmt.Sprintf("sum(%s * %s%s) + %s", l.inRow(), w.at(j.name, l.k).text, l.overK, bias.at(j.name).text))
}

// batch returns the indexes of a few leading axes.
func (l *layer) batch() (s scope) {
	for range l.IntN(3) {
		s = s.with(l.axis("Batch", 3))
	}
	return s
}

func (l *layer) attention() {
	batch, i, d := l.batch(), l.axis("Tokens", 33), l.axis("Depth", 9)
	t := index{name: l.name("k"), dim: i.dim}
	element := func(b *buffer, row, column string) string { return b.at(append(batch.names(), row, column)...).text }
	s := batch.with(i, d)
	q, k, v := l.operand(s.axes()...), l.operand(s.axes()...), l.operand(s.axes()...)
	name := "attention"
	if l.chance(50) {
		name, t.span = "causal_attention", i.name+" + 1"
	}
	weight := fmt.Sprintf("exp(sum(%s * %s for %s in %s) / sqrt(%v(%[4]s)))", element(q, i.name, l.k), element(k, t.name, l.k), l.k, d.dim.name, l.typ)
	l.assign(s, fmt.Sprintf("%s(%s, %s, %s)", name, q.name, k.name, v.name),
		fmt.Sprintf("sum(%s * %s%s) / sum(%[1]s%[3]s)", weight, element(v, t.name, d.name), scope{indexes: []index{t}}.ranges()))
}

// window returns fixed axes of an image, and of the places of a window in it.
func (l *layer) window(size, stride, padding int) (image []*dim, places []index) {
	for range 2 {
		extent := size + l.IntN(9)
		image = append(image, l.fixedDim("Side", extent))
		places = append(places, index{name: l.name("i"), dim: l.fixedDim("Places", (extent+2*padding-size)/stride+1)})
	}
	return image, places
}

func (l *layer) convolution() {
	size, stride, padding := 1+l.IntN(3), 1+l.IntN(2), l.IntN(3)
	n, c, f, side := l.axis("Batch", 2), l.axis("From", 3), l.axis("To", 5), l.fixedDim("Window", size)
	image, places := l.window(size, stride, padding)
	x, w := l.operand(n.dim, c.dim, image[0], image[1]), l.operand(f.dim, c.dim, side, side)
	y0, x0 := fmt.Sprintf("%s * %d + a - %d", places[0].name, stride, padding), fmt.Sprintf("%s * %d + b - %d", places[1].name, stride, padding)
	l.assign(scope{}.with(n, f).with(places...), fmt.Sprintf("conv2d(%s, %s, %d, %d)", x.name, w.name, stride, padding),
		fmt.Sprintf("sum(%s * %s for %s, a, b if %s >= 0 && %[4]s < %[5]s && %[6]s >= 0 && %[6]s < %[7]s)",
			x.at(n.name, c.name, y0, x0).text, w.at(f.name, c.name, "a", "b").text, c.name, y0, image[0].name, x0, image[1].name))
}

func (l *layer) maxPool() {
	size, batch := 1+l.IntN(3), l.batch()
	image, places := l.window(size, size, 0)
	x := l.operand(slices.Concat(batch.axes(), image)...)
	at := append(batch.names(), fmt.Sprintf("%s * %d + a", places[0].name, size), fmt.Sprintf("%s * %d + b", places[1].name, size))
	l.assign(batch.with(places...), fmt.Sprintf("max_pool2d(%s, %d)", x.name, size), fmt.Sprintf("max(%s for a in %d, b in %[2]d)", x.at(at...).text, size))
}

func (l *layer) crossEntropy() {
	rows, classes := l.leading(), l.last().dim
	if l.sizes.of(classes) == 0 {
		l.softmax()
		return
	}
	label := l.keys(rows.axes(), classes, 0)
	loss := fmt.Sprintf("log(sum(exp(%s)%s)) - %s", l.inRow(), l.overK, l.x.at(append(rows.names(), label.at(rows.names()...).text)...).text)
	if len(rows.indexes) > 0 {
		loss = "mean(" + loss + rows.ranges() + ")"
	}
	l.assign(scope{}, fmt.Sprintf("cross_entropy(%s, %s)", l.x.name, label.name), loss)
}

func (l *layer) dropout() {
	seed, flat := l.param(plan.U32, uint64(l.Uint32())), l.s.position()
	l.assign(l.s, fmt.Sprintf("dropout(%s, 0.25, %s, 3)", l.x.name, seed), fmt.Sprintf("select(fraction(%s, 3, %s) < 0.25, 0, %s / 0.75)", seed, flat, l.here()))
}

func (l *layer) adam() {
	state := make([]*buffer, 3)
	for i := range state {
		state[i] = l.finiteInput(l.typ, l.x.axes, 1)
		state[i].input, state[i].inexact = true, true
	}
	w, m, v := state[0], state[1], state[2]
	v.fill = func(r *rand.Rand, s sizes) *tensor.Tensor {
		t := tensor.New(v.typ, s.shape(v.axes)...)
		for i := range t.Len() {
			t.Set(i, tensor.FromFloat(v.typ, 0.01+r.Float64()))
		}
		return t
	}
	step := pick(l.generator, 1, 2, 1000)
	text := fmt.Sprintf("nn.adam(%s, %s, %s, %s, %s, 0.01)", w.name, l.x.name, m.name, v.name, l.param(plan.I32, uint64(step)))
	l.stmts = append(l.stmts, stmt{targets: state, text: text, reads: text})
	l.writtenOut("%[2]s += 0.1 * (%[4]s - %[2]s); %[3]s += 0.001 * (%[4]s * %[4]s - %[3]s); %[1]s -= 0.01 * (%[2]s / %[5]g) / (sqrt(%[3]s / %[6]g) + 1e-8)",
		w.name, m.name, v.name, l.x.name, 1-math.Pow(0.9, float64(step)), 1-math.Pow(0.999, float64(step)))
}
