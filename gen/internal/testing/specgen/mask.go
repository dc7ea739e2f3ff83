package specgen

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/runtime/plan"
)

// A mask says which keys a query sees.
type mask struct {
	// holds, if set, returns the condition under which the key j is seen.
	holds func(j string) string
	// byScore gives other keys a score of -inf. Otherwise reductions leave them out: by span if there is one, or by a condition.
	byScore bool
	span    string
	// inverted selects -inf where the condition fails, not the score where it holds.
	inverted bool
	// ofParams says that span may also be the range of a statement.
	ofParams bool
	// last, if set, gives the last key that any query sees, and newest is its subscript.
	last   func(sizes) int
	newest string
	// bias, if set, returns what is added to the score of the key j.
	bias func(j string) string
}

// loop returns the clause of a reduction over the keys.
func (m mask) loop(key index) string {
	switch {
	case m.holds == nil || m.byScore:
	case m.span != "":
		key.span = m.span
	default:
		return over([]index{key}).ranges() + onlyIf(m.holds(key.name))
	}
	return over([]index{key}).ranges()
}

// apply returns scores with the bias, and with -inf where that is how keys are left out.
func (m mask) apply(s keyed) keyed {
	return keyed{func(j string) string {
		text := s.at(j)
		if m.bias != nil {
			text += " + " + m.bias(j)
		}
		switch {
		case m.holds == nil || !m.byScore:
			return text
		case m.inverted:
			return fmt.Sprintf("select(!(%s), -inf, %s)", m.holds(j), text)
		}
		return fmt.Sprintf("select(%s, %s, -inf)", m.holds(j), text)
	}, s.cost}
}

func (a *attention) drawMask() (m mask) {
	keys := a.key.dim
	// condition has %[1]s for the key.
	var condition, span string
	switch roll := a.IntN(100); {
	case roll < 15:
	case a.sizes[keys] > 0 && (roll < 22 || roll < 75 && a.count(over(a.query).axes()) == 1):
		m.newest, m.last = a.position(keys)
		condition, span, m.ofParams = "%[1]s <= "+m.newest, m.newest+" + 1", true
		if a.chance(20) {
			window := pick(a.generator, 1, 16, 100, 1000)
			condition, span = fmt.Sprintf("%s && %%[1]s > %s - %d", condition, m.newest, window), fmt.Sprintf("range(max(%s - %d, 0), %s)", span, window, span)
		}
	case roll < 75 && a.query != nil:
		condition, span = a.causal()
	case roll < 90:
		span = a.length()
		if condition = "%[1]s < " + span; a.query != nil && a.chance(30) {
			condition, span = condition+" && %[1]s <= i", "min(i + 1, "+span+")"
		}
	default:
		at := pick(a.generator, over(a.query), over(a.heads[:min(len(a.heads), 1)]))
		seen := a.data("seen", plan.U8, at.with(a.key).axes(), a.pattern(len(at.indexes), 0, func(*rand.Rand, sizes, []int) float64 { return 1 }))
		condition = seen.in(at.with(a.keyAt("%[1]s"))) + " != 0"
	}
	if condition != "" {
		m.holds = func(j string) string { return fmt.Sprintf(condition, j) }
		m.byScore, m.inverted = a.chance(45), a.chance(25)
	}
	if !m.byScore && a.chance(60) {
		m.span = span
	}
	m.ofParams = m.ofParams && m.span != ""
	if a.chance(15) || condition == "" && a.chance(50) {
		m.bias = a.bias()
	}
	return m
}

// causal returns a mask that follows the query's position, as a condition and if it can be as a range.
func (a *attention) causal() (condition, span string) {
	queries, keys := a.query[0].dim.name, a.key.dim.name
	upTo := func(end string) string {
		if end == "i + 1" && queries == keys {
			return end
		}
		return fmt.Sprintf("min(%s, %s)", end, keys)
	}
	switch window := pick(a.generator, 1, 7, 16, 33, 64); a.IntN(10) {
	case 0:
		// The first query sees nothing.
		return "%[1]s < i", upTo("i")
	case 1:
		return "%[1]s >= i", "range(i, " + keys + ")"
	case 2:
		// The queries are the last of the sequence.
		return fmt.Sprintf("%%[1]s <= i + %s - %s", keys, queries), upTo(fmt.Sprintf("i + 1 + %s - %s", keys, queries))
	case 3:
		past := a.param(plan.I32, uint64(a.IntN(70)))
		return "%[1]s <= i + " + past, upTo("i + 1 + " + past)
	case 4:
		return fmt.Sprintf("%%[1]s <= i && i - %%[1]s < %d", window), fmt.Sprintf("range(max(i + 1 - %d, 0), %s)", window, upTo("i + 1"))
	case 5:
		return pick(a.generator, fmt.Sprintf("abs(i - %%[1]s) <= %d", window), fmt.Sprintf("i / %d == %%[1]s / %[1]d", window)), ""
	}
	return pick(a.generator, "%[1]s <= i", "%[1]s <= i", "i >= %[1]s", "%[1]s < i + 1"), upTo("i + 1")
}

// length reads the number of keys that a sequence or a query has. A few have none.
func (a *attention) length() string {
	at := pick(a.generator, over(a.query), over(a.heads[:min(len(a.heads), 1)]))
	return a.data("length", plan.I32, at.axes(), func(r *rand.Rand, s sizes, _ []int) float64 {
		keys := s.of(a.key.dim)
		return float64([]int{0, keys, keys, r.IntN(keys + 1), r.IntN(keys + 1), r.IntN(keys + 1), r.IntN(keys + 1)}[r.IntN(7)])
	}).in(at)
}

// bias returns an additive mask, a bias with or without -inf, or a slope.
func (a *attention) bias() func(j string) string {
	if a.query != nil && a.chance(15) {
		return func(j string) string { return fmt.Sprintf("f32(min(abs(i - %s), 64)) * -0.125", j) }
	}
	at := pick(a.generator, over(a.query), over(a.query), a.rows(), over(a.heads[:min(len(a.heads), 1)]))
	element := pick(a.generator, magnitude{}, magnitude{2, 2}).uniform
	if a.chance(75) {
		element = a.pattern(len(at.indexes), math.Inf(-1), element)
	}
	b := a.data("bias", pick(a.generator, a.typ, plan.F32), at.with(a.key).axes(), element)
	return func(j string) string { return b.in(at.with(a.keyAt(j))) }
}

// pattern hides some elements of the rows along an axis, which must be the last: scattered ones, those before or after
// some place, or all. A running maximum then starts with whole tiles of -inf.
func (m *model) pattern(axis int, hidden float64, shown source) source {
	salt := m.Uint64()
	return func(r *rand.Rand, s sizes, at []int) float64 {
		row := salt
		for _, i := range at[:axis] {
			row = row*1_000_003 + uint64(i)
		}
		var ofRow rand.PCG
		ofRow.Seed(row, salt)
		kind, place := ofRow.Uint64()%16, int(1<<(ofRow.Uint64()%12)+ofRow.Uint64()%3)
		if kind == 0 || kind < 5 && at[axis] < place || kind > 12 && at[axis] > place || kind%2 == 0 && r.IntN(4) == 0 {
			return hidden
		}
		return shown(r, s, at)
	}
}
