package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/runtime/plan"
)

// An attention draws softmax(q k) v. The values are at most 1 in size and a result is a mean of them,
// so weights that err by some share of themselves move it by at most that much.
type attention struct {
	*model
	typ plan.Type
	// heads has the indexes before a query's own, and keyHeads the subscripts that they give keys and values.
	heads, keyHeads []index
	// query is missing if there is only one.
	query               []index
	key, depth, channel index
	// headsInside lays arrays out as [S, H, D], not [H, S, D].
	headsInside bool
	stack       []index
	q, k, v     *buffer
	scores      spread
	mask        mask
	// rounding is the type to which weights are rounded, or f32.
	rounding plan.Type
	flaw     flaw
}

// A spread is how scores are distributed.
type spread int

const (
	// mild scores are within a few units of 0.
	mild spread = iota
	// peaked scores are tens apart, so that few weights count.
	peaked
	// Shifted scores are mild but for an offset at which exp overflows or underflows.
	shiftedUp
	shiftedDown
	// Scores that rise along a row change its running maximum all the time. The last keys then count most, as the first do if they fall.
	rising
	falling
)

// A flaw makes a spec differ from attention in a way that changes its results.
type flaw int

const (
	noFlaw flaw = iota
	maximumOfFewer
	maximumOfOthers
	minimumInstead
	negatedExponent
	totalOfOthers
	droppedWeights
	// These are right, but need what attention in one pass never has.
	scoresAreOutput
	weightsAreOutput
	flaws
)

// prefill has many queries.
func (m *model) prefill() { m.newAttention(false, noFlaw).spell() }

// decoding has one query a head, and a long cache.
func (m *model) decoding() { m.newAttention(true, noFlaw).spell() }

func (m *model) almostAttention() {
	m.newAttention(m.chance(20), noFlaw+1+flaw(m.IntN(int(flaws)-1))).spell()
}

func (m *model) newAttention(oneQuery bool, flaw flaw) *attention {
	a := &attention{model: m, flaw: flaw, headsInside: m.chance(30), stack: m.layer()}
	a.drawShape(oneQuery, false)
	if a.drawNumbers(); flaw != noFlaw && flaw < droppedWeights {
		// Weights may then be far from 1.
		a.scores, a.rounding = mild, plan.F32
	}
	a.mask = a.drawMask()
	a.drawInputs()
	return a
}

func (a *attention) drawNumbers() {
	a.typ = pick(a.generator, plan.F16, plan.F16, plan.F16, plan.BF16, plan.F32, plan.F32)
	a.rounding = pick(a.generator, a.typ, a.typ, a.typ, a.typ, plan.F32, plan.F32, pick(a.generator, plan.F16, plan.BF16))
	a.scores = pick(a.generator, mild, mild, mild, peaked, shiftedUp, shiftedDown, rising, rising, falling)
}

// drawShape draws the dims. With broadcasts, key heads are shared only as whole arrays can be.
func (a *attention) drawShape(oneQuery, broadcasts bool) {
	if a.chance(15) {
		a.heads = []index{a.axis("b", "Batch", 2)}
	}
	a.keyHeads = slices.Clone(a.heads)
	switch roll := a.IntN(100); {
	case roll < 15 && !oneQuery:
	case roll < 55:
		head := a.axis("h", "Heads", 1+a.IntN(3))
		a.heads, a.keyHeads = append(a.heads, head), append(a.keyHeads, head)
	case roll < 75 && !broadcasts:
		groups, share := a.axis("", "Groups", pick(a.generator, 1, 2, 2, 3)).dim, pick(a.generator, 2, 3, 4)
		a.heads = append(a.heads, index{name: "h", dim: &dim{name: times(share, "Groups"), base: groups, scale: share}})
		a.keyHeads = append(a.keyHeads, index{name: fmt.Sprint("h / ", share), dim: groups})
	default:
		group := a.axis("g", "Groups", pick(a.generator, 1, 2, 2, 3))
		a.heads, a.keyHeads = append(a.heads, group, a.axis("h", "Share", pick(a.generator, 2, 3, 4))), append(a.keyHeads, group)
		if broadcasts || a.chance(30) {
			a.keyHeads = append(a.keyHeads, index{name: "0", dim: a.literal(1)})
		}
	}
	depth := pick(a.generator, 8, 16, 32, 32, 32, 32, 48, 64, 64, 80, 128, a.extent(70), a.extent(70))
	a.depth = a.filledAxis("d", "D", depth)
	a.depth.dim.dynamic = a.depth.dim.dynamic && a.chance(30)
	if a.channel = (index{name: "e", dim: a.depth.dim}); a.chance(20) {
		a.channel = a.axis("e", "E", a.extent(min(2*depth, 70)))
	}
	room := mostTerms / a.count(over(a.heads).axes()) / max(depth, a.sizes[a.channel.dim])
	switch sizes := a.extents(room, 150, 200); {
	case oneQuery:
		a.key = a.filledAxis("j", "T", a.extent(min(room/2, pick(a.generator, 300, 5000, 5000))))
		if broadcasts || a.chance(20) {
			a.query = []index{{name: "i", dim: a.literal(1)}}
		}
	case a.chance(60):
		a.query = []index{a.axis("i", "S", a.extent(min(int(math.Sqrt(float64(room))), 200)))}
		a.key = index{name: "j", dim: a.query[0].dim}
	default:
		a.query, a.key = []index{a.axis("i", "S", sizes[0])}, a.axis("j", "T", sizes[1])
	}
}

// laidOut orders the indexes of queries, keys, values or results.
func (a *attention) laidOut(heads, place []index, last index) scope {
	if a.headsInside {
		return over(place, heads, []index{last})
	}
	return over(heads, place, []index{last})
}

func (a *attention) queries() scope { return a.laidOut(a.heads, a.query, a.depth) }

func (a *attention) results() scope { return a.laidOut(a.heads, a.query, a.channel) }

func (a *attention) rows() scope { return over(a.heads, a.query) }

func (a *attention) keyAt(j string) index { return index{name: j, dim: a.key.dim} }

// cache returns the subscripts of keys or values at the key j.
func (a *attention) cache(j string, last index) scope {
	return over(a.stack, a.laidOut(a.keyHeads, []index{a.keyAt(j)}, last).indexes)
}

// drawInputs adds queries and keys whose products are exact. Their first components give the scores their shift or slope.
func (a *attention) drawInputs() {
	place := slices.Index(a.cache("j", a.depth).names(), "j")
	entries := magnitude{2, 2}
	if a.scores == peaked {
		entries.bound = 8
	}
	a.q = a.data("q", a.typ, a.queries().axes(), func(r *rand.Rand, s sizes, at []int) float64 {
		if at[len(at)-1] == 0 && a.scores > peaked {
			return math.Round(4 * math.Sqrt(float64(s.of(a.depth.dim))))
		}
		return entries.uniform(r, s, at)
	})
	// What no query may read is NaN, as a cache may be before it is written.
	unwritten := func(s sizes, at []int) bool { return a.mask.last != nil && at[place] > a.mask.last(s) }
	a.k = a.data("key", a.typ, a.cache("j", a.depth).axes(), func(r *rand.Rand, s sizes, at []int) float64 {
		slope := math.Round(64*float64(at[place])/float64(s.of(a.key.dim))) / 4
		switch {
		case unwritten(s, at):
			return math.NaN()
		case at[len(at)-1] == 0 && a.scores > peaked:
			return map[spread]float64{shiftedUp: 30, shiftedDown: -30, rising: slope, falling: -slope}[a.scores]
		}
		return entries.uniform(r, s, at)
	})
	// A term with a weight of exp(-inf) may be skipped, so a value that is NaN must never have one.
	skips := a.mask.byScore || a.mask.bias != nil
	a.v = a.data("value", a.typ, a.cache("j", a.channel).axes(), func(r *rand.Rand, s sizes, at []int) float64 {
		if unwritten(s, at) && !skips {
			return math.NaN()
		}
		return magnitude{1, 7}.uniform(r, s, at)
	})
	switch {
	case !skips && a.chance(30):
		a.spoil(a.v, math.NaN())
	case a.flaw != noFlaw:
	case a.mask.bias != nil:
		// A key with a bias of -inf may be skipped, though its score would be NaN if it were not finite.
		a.spoil(a.q, nonFinite...)
	default:
		a.spoil(pick(a.generator, a.q, a.k), nonFinite...)
	}
}

// scoreError bounds the absolute error of a score that counts, and so the relative error of its weight: a few roundings at its size.
func (a *attention) scoreError() float64 {
	if a.scores == mild {
		return 16 * 0x1p-21
	}
	return 200 * 0x1p-21
}

// tolerance returns that of a result. The reference and a device each round weights, at different scales.
func (a *attention) tolerance() Tolerance {
	t := Tolerance{Absolute: 1e-5 + a.scoreError() + 2*roundoff(a.rounding)}
	if a.rounding == plan.F16 {
		// Subnormal weights err by more.
		t.Absolute += 0x1p-24 * float64(a.sizes[a.key.dim])
	}
	return t
}

// weightTolerance holds for weights that were not rounded. Those that are far too small to count may err by more.
func (a *attention) weightTolerance() Tolerance { return Tolerance{1e-4 + 2*a.scoreError(), 1e-9} }

// A keyed is a value that depends on the key: its text, and the number of products that the reference takes to evaluate it.
type keyed struct {
	at   func(j string) string
	cost int
}

func (t keyed) within(format string, args ...any) keyed {
	return keyed{func(j string) string { return fmt.Sprintf(format, append([]any{t.at(j)}, args...)...) }, t.cost}
}

// affordable reports whether a value may be written out where each result reads it for each key.
func (a *attention) affordable(cost int) bool {
	cost *= a.count([]*dim{a.key.dim})
	return cost*a.count(a.results().axes()) <= mostTerms && cost <= 2000
}

// table assigns a value to a temp of rows by keys.
func (a *attention) table(prefix string, typ plan.Type, t keyed, tolerance Tolerance) (keyed, *buffer) {
	key := a.key
	if a.mask.ofParams {
		key.span = a.mask.span
	}
	b := a.approximate(prefix, typ, a.rows().with(key), tolerance, t.at("j"))
	return keyed{func(j string) string { return b.in(a.rows().with(a.keyAt(j))) }, 1}, b
}

// perRow returns a value that each row has one of, in a temp or written out.
func (a *attention) perRow(prefix, text string, cost int, tolerance Tolerance) (string, int) {
	if a.affordable(cost) && a.chance(70) {
		return text, cost
	}
	return a.approximate(prefix, plan.F32, a.rows(), tolerance, text).in(a.rows()), 0
}

// reduce returns a reduction of t over the keys that the mask leaves.
func (a *attention) reduce(reduction string, t keyed, j string) (text string, cost int) {
	return fmt.Sprintf("%s(%s%s)", reduction, t.at(j), a.mask.loop(a.keyAt(j))), t.cost * a.count([]*dim{a.key.dim})
}

// score returns the masked scores, and what their differences must still be multiplied by, if anything.
func (a *attention) score() (s keyed, late string) {
	root := math.Sqrt(float64(a.sizes[a.depth.dim]))
	scale := pick(a.generator, " * rsqrt(f32(D))", " / sqrt(f32(D))", fmt.Sprintf(" * %.3f", 1/root), " * "+a.param(plan.F32, uint64(math.Float32bits(float32(1/root)))))
	q := a.q.in(a.queries())
	switch roll := a.IntN(100); {
	case roll < 15:
		// A power of two keeps the products exact.
		q, scale = fmt.Sprintf("%v(%s * %v)", a.typ, q, math.Ldexp(1, -math.Ilogb(1.4*root))), ""
	case roll < 25:
		late, scale = scale, ""
	}
	s = keyed{func(j string) string {
		return fmt.Sprintf("sum(%s * %s%s)%s", q, a.k.in(a.cache(j, a.depth)), over([]index{a.depth}).ranges(), scale)
	}, a.sizes[a.depth.dim]}
	tolerance := Tolerance{1e-6, a.scoreError()}
	if a.chance(20) {
		s, _ = a.table("raw", plan.F32, s, tolerance)
	}
	if late == "" && a.chance(8) {
		s = s.within("50 * tanh(%s / 50)")
	}
	if s = a.mask.apply(s); a.flaw == scoresAreOutput || !a.affordable(s.cost) || a.chance(50) {
		var b *buffer
		s, b = a.table("score", plan.F32, s, tolerance)
		b.visible = a.flaw == scoresAreOutput
	}
	return s, late
}

// top returns what is subtracted from each score of a row.
func (a *attention) top(s keyed) (string, int) {
	text, cost := a.reduce("max", s, "t")
	switch a.flaw {
	case maximumOfFewer:
		text = fmt.Sprintf("max(select(t %% 2 == 0, %s, -3)%s)", s.at("t"), a.mask.loop(a.keyAt("t")))
		if loop := a.mask.loop(a.keyAt("t")); !strings.Contains(loop, " if ") && a.chance(70) {
			text = fmt.Sprintf("max(%s%s if %s)", s.at("t"), loop, pick(a.generator, "t < 5", "t % 2 == 0"))
		}
	case maximumOfOthers:
		text, _ = a.reduce("max", s.within(pick(a.generator, "0.5 * (%s)", "%s + 1", "min(%s, 1)")), "t")
	case minimumInstead:
		text, _ = a.reduce("min", s.within("max(%s, -9)"), "t")
	}
	return a.perRow("top", text, cost, Tolerance{1e-6, a.scoreError()})
}

// spell writes the statements, with each intermediate value named or not.
func (a *attention) spell() {
	a.appendToCache()
	s, late := a.score()
	top, topCost := a.top(s)
	exact := s.within("exp(%s - %s)", top)
	switch {
	case a.flaw == negatedExponent:
		exact = s.within("exp((%s - %s)%s * -0.25)", top, late)
	case late != "":
		exact = s.within("exp((%s - %s)%s)", top, late)
	}
	exact.cost += topCost
	if !a.affordable(exact.cost) || a.chance(25) {
		exact, _ = a.table("e", plan.F32, exact, a.weightTolerance())
	}
	before := a.chance(35)
	weight, summed := exact, exact
	if !before {
		if weight = a.round(exact); a.chance(60) {
			summed = weight
		}
	}
	if a.flaw == totalOfOthers {
		summed = summed.within("(%s + 0.125)")
	}
	text, cost := a.reduce("sum", summed, "u")
	if a.flaw != noFlaw && a.flaw <= minimumInstead {
		// Whatever is subtracted from all scores cancels, unless the total has a term without it.
		text = "(" + text + " + 1)"
	}
	total, _ := a.perRow("total", text, cost, Tolerance{})
	divide := pick(a.generator, " / "+total, " / "+total, " * (1 / "+total+")")
	if before {
		weight, divide = a.round(exact.within("(%s%s)", divide)), ""
	}
	a.mix(weight, divide)
	if a.flaw == noFlaw && late == "" && a.chance(10) {
		// Training keeps this for the gradient.
		a.approximate("lse", plan.F32, a.rows(), Tolerance{1e-6, 1e-4 + a.tolerance().Absolute}, fmt.Sprintf("%s + log(%s)", top, total))
	}
}

// round rounds weights by storing or by converting them.
func (a *attention) round(weight keyed) keyed {
	if a.flaw == weightsAreOutput || a.chance(60) {
		weight, b := a.table("weight", a.rounding, weight, a.weightTolerance())
		b.visible = a.flaw == weightsAreOutput
		return weight
	}
	if a.rounding == plan.F32 {
		return weight
	}
	return weight.within(a.rounding.String() + "(%s)")
}

// mix stores the weighted sum of the values, after divide.
func (a *attention) mix(weight keyed, divide string) {
	product := func(j string) string { return weight.at(j) + " * " + a.v.in(a.cache(j, a.channel)) }
	if a.flaw == droppedWeights {
		keep := a.data("keep", plan.U8, over(a.query, []index{a.key}).axes(), func(r *rand.Rand, _ sizes, _ []int) float64 { return float64(r.IntN(4)) })
		product = keyed{at: product}.within("%s * f32(%s > 0)", keep.in(over(a.query, []index{a.key}))).at
	}
	text, _ := a.reduce("sum", keyed{at: product}, "j")
	s := a.results()
	if divide != "" && a.chance(20) {
		text = a.approximate("mixed", plan.F32, s, Tolerance{}, text).in(s)
	}
	if text += divide; a.chance(12) {
		text += " + " + a.data("residual", a.typ, s.axes(), magnitude{1, 3}.uniform).in(s)
	}
	a.project(a.approximate("y", pick(a.generator, a.typ, plan.F32), s, a.tolerance(), text))
}

// project now and then multiplies the results of all heads by a matrix whose rows' magnitudes add up to at most 1.
func (a *attention) project(y *buffer) {
	if !a.chance(12) {
		return
	}
	reduced := over(a.heads, []index{a.channel})
	column := []index{a.axis("l", "L", a.extent(min(max(mostTerms/a.count(y.axes), 1), 40)))}
	exponent := math.Ilogb(float64(a.count(reduced.axes()))) + 1
	w := a.data("w", a.typ, over(column, reduced.indexes).axes(), magnitude{math.Ldexp(1, -exponent), exponent + 2}.uniform)
	a.approximate("projected", plan.F32, over(a.query, column), Tolerance{Absolute: y.tolerance.Absolute + 2*y.tolerance.Relative},
		fmt.Sprintf("sum(%s * %s%s)", w.in(over(column, reduced.indexes)), y.in(a.results()), reduced.ranges()))
}

// appendToCache may write the newest value before it is read, as a step of decoding does.
func (a *attention) appendToCache() {
	if a.mask.newest == "" || a.chance(50) {
		return
	}
	s := a.cache(a.mask.newest, a.channel)
	var free scope
	for axis, i := range s.indexes {
		if axis >= len(a.stack) && i.dim != a.key.dim {
			s.indexes[axis].name = a.name("m")
			free = free.with(s.indexes[axis])
		}
	}
	a.v.input = true
	a.emit(a.v, "%s = %s%s", brackets(s.names()), a.data("fresh", plan.F32, free.axes(), magnitude{1, 12}.uniform).in(free), free.ranges())
}

// libraryAttention calls the standard library for all of attention, or for its softmax.
func (m *model) libraryAttention() {
	a := &attention{model: m}
	whole := m.chance(60)
	a.drawShape(m.chance(15), whole)
	if a.drawNumbers(); whole {
		a.rounding, a.mask.byScore = plan.F32, true
		a.drawInputs()
		a.project(a.approximateWhole("y", pick(m.generator, a.typ, plan.F32), a.results().axes(), a.tolerance(),
			"nn.%s(%s, %s, %s)", pick(m.generator, "attention", "causal_attention"), a.q.name, a.k.name, a.v.name))
		return
	}
	a.headsInside = m.chance(30)
	for a.mask = a.drawMask(); !a.mask.byScore && a.mask.holds != nil; {
		a.mask = a.drawMask()
	}
	a.drawInputs()
	s, late := a.score()
	_, scores := a.table("logits", plan.F32, s.within("(%s)%s", late), Tolerance{})
	weights := a.approximateWhole("weight", a.rounding, scores.axes, a.weightTolerance(), "nn.softmax(%s)", scores.name)
	a.mix(keyed{at: func(j string) string { return weights.in(a.rows().with(a.keyAt(j))) }}, "")
}
