package specgen

import (
	"slices"

	"github.com/kiln/kiln/runtime/plan"
)

// GenerateSmall returns a case that is quick to compile and to run. It has a recurrence, a function of rows, a sparse
// reduction or a form of reuse, and perhaps a statement on either side to fuse with. Consecutive seeds go through them all.
func GenerateSmall(seed uint64) *Case {
	theme := smallThemes[seed%uint64(len(smallThemes))]
	g := newGenerator(seed, 24_000, theme)
	var steps []step
	if g.chance(40) {
		steps = append(steps, g.rule((*generator).producer))
	}
	switch roll := g.IntN(100); {
	case roll < 12:
		steps = append(steps, g.repeat(pick(g, 0, 2, 3), false, func() []step { return []step{theme.step(g)} }))
	case roll < 16:
		steps = append(steps, g.branch(theme.step))
	default:
		steps = append(steps, theme.step(g))
	}
	if g.chance(10) {
		g.prologue = 1 + g.IntN(len(steps))
	}
	if g.total < 4 && g.chance(60) {
		if g.chance(8) {
			g.programs, steps = append(g.programs, steps), nil
		}
		steps = append(steps, g.rule(pick(g, pick(g, consumers...), pick(g, consumers...), pick(g, compositeForms...))))
	}
	if g.chance(3) && !slices.Contains(g.sizes.shape(g.axes), 0) {
		rule := g.rule((*generator).faultInRow)
		rule.faults = true
		steps = append(steps, rule)
	}
	g.programs, g.requires = append(g.programs, steps), g.chance(10)
	if g.chance(15) {
		g.named = pick(g, plan.F32, plan.I32, pick(g, g.buffers...).typ)
	}
	return g.render()
}

var smallThemes = []theme{
	{rows, ruleOf((*generator).affineRecurrence)},
	{rows, ruleOf((*generator).sort)},
	{few, ruleOf((*generator).fourier)},
	{rows, ruleOf((*generator).recurrence)},
	{rows, ruleOf((*generator).topK)},
	{few, (*generator).anyCall},
	{sparseFew, ruleOf((*generator).storedReduction)},
	{few, ruleOf((*generator).network)},
	{rows, ruleOf((*generator).dampedRecurrence)},
	{rows, ruleOf((*generator).argSort)},
	{few, ruleOf((*generator).shorthand)},
	{few, ruleOf((*generator).fourier)},
	{rows, ruleOf((*generator).recurrence)},
	{sparseFew, ruleOf((*generator).transposedProduct)},
	{rows, ruleOf((*generator).specialKeys)},
	{few, (*generator).control},
	{rows, ruleOf((*generator).affineRecurrence)},
	{few, (*generator).anyCall},
	{few, ruleOf((*generator).shorthand)},
	{few, ruleOf((*generator).standardScalars)},
}

var consumers = []func(*generator){
	(*generator).assign, (*generator).assign, (*generator).wholeArrays, (*generator).update, (*generator).reduction,
	(*generator).rowReduction, (*generator).wholeReduction, (*generator).scan, (*generator).scatter,
}

var compositeForms = []func(*generator){
	(*generator).affineRecurrence, (*generator).recurrence, (*generator).dampedRecurrence, (*generator).sort, (*generator).argSort,
	(*generator).topK, (*generator).fourier, (*generator).storedReduction, (*generator).transposedProduct, (*generator).shorthand,
}

// rows gives one row, a few long ones, many short ones or a small block.
func rows(g *generator) []int {
	long := min(g.maxPoints, longestRecurrence)
	switch roll := g.IntN(100); {
	case roll < 25:
		return []int{g.size(pick(g, 1, 255), long)}
	case roll < 50:
		length := g.size(255, long/2)
		return []int{g.size(1, min(g.maxPoints/length, 17)), length}
	case roll < 80:
		length := g.size(1, 257)
		return []int{g.size(1, min(g.maxPoints/(length+3), 4100)), length}
	}
	return []int{g.size(1, 5), g.size(1, 17), g.size(1, 131)}
}

func few(g *generator) []int { return []int{g.size(1, 9), g.size(1, 17), g.size(1, 67)}[g.IntN(3):] }

func sparseFew(g *generator) []int { return []int{g.size(1, 513), g.size(1, 257)} }

func (g *generator) producer() {
	s := g.scopeOver(g.fit(g.axes))
	g.define(s, g.combined(g.numberType(), s))
}

// rowShape picks the axes of a statement that works along one of them: most often the theme's.
func (g *generator) rowShape() []*dim {
	axes := g.fit(g.axes)
	if g.chance(30) {
		axes = g.shape()
	}
	if len(axes) == 0 {
		return []*dim{g.dim(g.name("Short"), g.size(1, 100))}
	}
	return axes
}

// faultInRow adds a recurrence or a function of rows that fails at one point.
func (g *generator) faultInRow() {
	g.fault(pick(g, "[%[1]s] = %[4]s[%[1]s - 1] + %[2]s[%[3]s - 1] for %[1]s in ordered(%[5]s)",
		"[%[1]s] = 3 * %[4]s[%[1]s + 1] + %[2]s[%[1]s] / %[3]s for %[1]s in reversed(%[5]s)",
		"[%[3]s - 1] += %[2]s[%[1]s] for %[1]s in ordered(%[5]s)",
		"[%[1]s] = %[4]s[%[1]s + 1] ^ (%[2]s[%[1]s] / %[3]s) for %[1]s in reversed(%[5]s)",
		" = sort(%[2]s / %[6]s)", " = argsort(%[2]s %% %[6]s)"))
}
