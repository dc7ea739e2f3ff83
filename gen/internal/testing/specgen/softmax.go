package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/plan"
)

// The sum of a row's exponentials may err by 1e-4 of itself, and so its logarithm by as much in all.
var (
	probability    = Tolerance{1.5e-4, 1e-30}
	logProbability = Tolerance{1e-6, 1.5e-4}
)

// longSoftmax takes the softmax of rows that may be too long for a workgroup's registers, or what follows from it.
func (m *model) longSoftmax() {
	length := m.extent(pick(m.generator, 300, 5000, 40_000, 70_001))
	row, class := []index{m.axis("i", "Rows", m.extent(min(140_000/length, 70)))}, m.filledAxis("j", "Classes", length)
	s := over(row, []index{class})
	x, masked := m.logits(s)
	typ := pick(m.generator, x.typ, plan.F32)
	labels := func() *buffer { return m.keys(over(row).axes(), class.dim, 0) }
	switch m.IntN(10) {
	case 0:
		m.approximateWhole("y", typ, s.axes(), probability, "nn.softmax(%s)", x.name)
		return
	case 1:
		m.approximateWhole("y", typ, s.axes(), logProbability, "nn.log_softmax(%s)", x.name)
		return
	case 2:
		m.approximateWhole("loss", plan.F32, nil, Tolerance{1e-4, logProbability.Absolute}, "nn.cross_entropy(%s, %s)", x.name, labels().name)
		return
	}
	scale := pick(m.generator, "", "", " * 0.5", " * "+m.param(plan.F32, uint64(math.Float32bits(0.75))))
	score := func(j string) string { return x.at("i", j).text + scale }
	loop := " for k in Classes"
	if m.chance(20) {
		last, _ := m.position(class.dim)
		loop = pick(m.generator, " for k in "+last+" + 1", loop+" if k <= "+last)
		s.indexes[1].span = last + " + 1"
	}
	perRow := func(prefix, format string, args ...any) string {
		return m.approximate(prefix, plan.F32, over(row), Tolerance{}, fmt.Sprintf(format, args...)).in(over(row))
	}
	top := perRow("top", "max(%s%s)", score("k"), loop)
	weight := func(j string) string { return fmt.Sprintf("exp(%s - %s)", score(j), top) }
	if m.chance(30) {
		e := m.approximate("e", plan.F32, s, Tolerance{}, weight("j"))
		weight = func(j string) string { return e.at("i", j).text }
	}
	total := perRow("total", "sum(%s%s)", weight("k"), loop)
	for range pick(m.generator, 1, 1, 2) {
		switch roll := m.IntN(7); {
		case roll == 0:
			m.approximate("lse", plan.F32, over(row), logProbability, fmt.Sprintf("%s + log(%s)", top, total))
		case roll == 1:
			m.approximate("loss", plan.F32, over(row), logProbability, fmt.Sprintf("log(%s) + %s - %s", total, top, score(labels().in(over(row)))))
		case roll == 2:
			// The gradient of cross-entropy.
			m.approximate("slope", typ, s, Tolerance{Absolute: probability.Relative}, fmt.Sprintf("%s / %s - f32(j == i32(%s))", weight("j"), total, labels().in(over(row))))
		case roll == 3:
			worth := m.data("worth", x.typ, []*dim{class.dim}, magnitude{1, 7}.uniform)
			m.approximate("expected", plan.F32, over(row), Tolerance{Absolute: probability.Relative}, fmt.Sprintf("sum(%s * %s[k]%s) / %s", weight("k"), worth.name, loop, total))
		case roll == 4 && !masked:
			// The maximum is also in the terms, where rescaling does not reach it.
			m.approximate("entropy", plan.F32, over(row), Tolerance{2e-4, 2e-4}, fmt.Sprintf("log(%s) - sum(%s * (%s - %s)%s) / %[1]s", total, weight("k"), score("k"), top, loop))
		default:
			m.approximate("y", typ, s, probability, weight("j")+" / "+total)
		}
	}
}

// logits adds rows of scores, and reports whether some may be -inf.
func (m *model) logits(s scope) (x *buffer, masked bool) {
	noise, shift, slope := magnitude{pick(m.generator, 2.0, 8, 40), 4}, pick(m.generator, 0.0, 0, 100, -120), pick(m.generator, 0.0, 0, 30, -30)
	element := func(r *rand.Rand, sizes sizes, at []int) float64 {
		return noise.uniform(r, sizes, at) + shift + math.Round(16*slope*float64(at[1])/float64(sizes.of(s.indexes[1].dim)))/16
	}
	if masked = m.chance(35); masked {
		element = m.pattern(1, math.Inf(-1), element)
	}
	x = m.data("x", pick(m.generator, plan.F32, plan.F32, plan.F16, plan.BF16), s.axes(), element)
	m.spoil(x, nonFinite...)
	return x, masked || m.special
}
