package specgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var gridIndexes = []string{"i", "j", "k", "l"}

// A site is the point at which a statement on the grid is evaluated.
type site struct {
	space []*dim
	// short is the axis that index c runs over, if the statement has it. subscript is what fields with components are read at.
	short     *dim
	subscript string
	// reach is how far the reads so far go along each axis.
	reach []int
	// unchecked says that the statement keeps its reads inside the grid, and inset that its ranges do so.
	unchecked, inset bool
	// explicit says that the ranges cannot be inferred.
	explicit bool
}

func (l *lattice) siteOf(f *field) *site {
	s := &site{space: l.space, reach: make([]int, len(l.space))}
	if f.components {
		s.short, s.subscript = l.short, "c"
	} else if l.short != nil {
		s.subscript = fmt.Sprint(l.IntN(l.sizes[l.short]))
	}
	return s
}

// fix makes the statement one for a single component.
func (s *site) fix(component int) { s.short, s.subscript = nil, fmt.Sprint(component) }

// component returns the same point with another component.
func (s site) component(subscript string) *site {
	s.subscript = subscript
	return &s
}

func (s *site) ranges() string {
	var ranges []string
	for axis, d := range s.space {
		extent := d.name
		if r := s.reach[axis]; s.inset && r > 0 {
			extent = fmt.Sprintf("range(%d, %s - %[1]d)", r, d.name)
		}
		ranges = append(ranges, gridIndexes[axis]+" in "+extent)
	}
	if s.short != nil {
		ranges = append(ranges, "c in "+s.short.name)
	}
	return " for " + strings.Join(ranges, ", ")
}

// interior returns the condition that no read so far leaves the grid.
func (s *site) interior() string {
	var conditions []string
	for axis, r := range s.reach {
		if r > 0 {
			conditions = append(conditions, fmt.Sprintf("%s >= %d && %[1]s < %[3]s - %[2]d", gridIndexes[axis], r, s.space[axis].name))
		}
	}
	return cmp.Or(strings.Join(conditions, " && "), "true")
}

func (l *lattice) subscripts(s *site, f *field, grid []string) string {
	if f.components {
		grid = slices.Insert(slices.Clone(grid), l.shortAt, s.subscript)
	}
	return brackets(grid)
}

// assign emits a statement that stores value at each site.
func (l *lattice) assign(to *field, s *site, value term, condition string) {
	ranges := s.ranges()
	if !to.undeclared && !s.inset && !s.explicit && l.chance(70) {
		ranges = ""
	}
	l.emit(to.buffer, "%s = %s%s%s", l.subscripts(s, to, gridIndexes[:len(l.space)]), l.stored(to, value), ranges, condition)
}

// folds are boundaries written by hand. No offset exceeds 64.
var folds = []string{"min(max(%s, 0), %s - 1)", "clamp(%s, 0, %s - 1)", "(%s + 64 * (%s)) %% (%[2]s)", "mod(%s, %s)"}

// read returns f at some offsets from a site: for each axis nothing, or a sign and an expression.
func (l *lattice) read(s *site, f *field, offsets []string) term {
	grid := slices.Clone(gridIndexes[:len(l.space)])
	for axis, offset := range offsets {
		if grid[axis] += offset; offset == "" || s.unchecked {
			continue
		}
		if f.boundary == "" && f.fold == "" {
			if l.chance(20) {
				f.fold = pick(l.generator, folds...)
			} else {
				l.bound(f.buffer)
			}
		}
		if f.fold != "" {
			grid[axis] = fmt.Sprintf(f.fold, grid[axis], l.space[axis].name)
		}
	}
	return l.converted(f, f.name+l.subscripts(s, f, grid))
}

func signed(offset int) string {
	switch {
	case offset > 0:
		return fmt.Sprint(" + ", offset)
	case offset < 0:
		return fmt.Sprint(" - ", -offset)
	}
	return ""
}

// shift returns constant offsets of at most radius.
func (l *lattice) shift(radius int) []string {
	return convertAll(l.space, func(*dim) string { return signed(l.IntN(2*radius+1) - radius) })
}

const tableReach = 2

// offsetTables returns offsets that index picks from tables of n.
func (l *lattice) offsetTables(n int, index string) []string {
	radius, sign := pick(l.generator, 1, 1, tableReach), pick(l.generator, "+", "-")
	return convertAll(l.space, func(*dim) string {
		table := l.table("offset", func() string { return fmt.Sprint(l.IntN(2*radius+1) - radius) }, n)
		return fmt.Sprintf(" %s %s[%s]", sign, table, index)
	})
}

// window returns a sum, or seldom an extreme, of the neighbours of a site in f.
func (l *lattice) window(s *site, f *field) term {
	radius := pick(l.generator, 1, 1, 1, 1, 2, 2, 3, 4)
	axes := l.Perm(len(l.space))
	if l.chance(35) {
		axes = axes[:1+l.IntN(len(axes))]
	}
	slices.Sort(axes)
	roll := l.IntN(100)
	switch {
	case roll < 22:
		axes = []int{pick(l.generator, axes...)}
		if l.chance(10) {
			radius = 16
		}
	case roll < 40:
		axes, radius = axes[max(len(axes)-3, 0):], min(radius, []int{4, 3, 1, 1}[len(axes)-1])
	case roll < 48:
		axes, radius = l.Perm(len(l.space)), tableReach
	}
	for _, axis := range axes {
		s.reach[axis] = max(s.reach[axis], radius)
	}
	before, after := radius, radius
	if l.chance(20) {
		before, after = pick(l.generator, 0, 0, radius-1), radius
		if l.chance(50) {
			before, after = after, before
		}
	}
	switch {
	case roll < 40:
		return l.box(s, f, axes, before, before+after+1)
	case roll < 48:
		n := 2 + l.IntN(8)
		return l.reduced(l.read(s, f, l.offsetTables(n, "t")), n, 1, l.weights(n)+"[t] * ", "t")
	case roll < 60:
		arms := convertAll(axes, func(axis int) term { return l.read(s, f, l.along(axis, " + t"+signed(-before))) })
		return l.reduced(sumOf(arms), before+after+1, 1, l.weights(before+after+1)+"[t] * ", "t")
	}
	return l.named(s, f, axes, before, after)
}

func (l *lattice) along(axis int, offset string) []string {
	offsets := make([]string, len(l.space))
	offsets[axis] = offset
	return offsets
}

func sumOf(terms []term) (sum term) {
	for _, t := range terms {
		sum.bound += t.bound
	}
	sum.text = strings.Join(convertAll(terms, term.String), " + ")
	return sum
}

// box reduces over a window of the same width along some axes, at once or one axis inside another.
func (l *lattice) box(s *site, f *field, axes []int, before, width int) term {
	offsets, taps := make([]string, len(l.space)), 1
	indexes := convertAll(axes, func(axis int) string { return fmt.Sprint("t", axis) })
	for n, axis := range axes {
		offsets[axis], taps = " + "+indexes[n]+signed(-before), taps*width
	}
	value, ranges := l.read(s, f, offsets), convertAll(indexes, func(index string) string { return fmt.Sprint(index, " in ", width) })
	switch roll := l.IntN(100); {
	case roll < 10:
		return l.term(value.bound, "%s(%s for %s)", pick(l.generator, "max", "min"), value, strings.Join(ranges, ", "))
	case roll < 30:
		return l.reduced(value, taps, 0, "", ranges...)
	case roll < 60:
		return l.reduced(value, taps, 1, l.weights(slices.Repeat([]int{width}, len(axes))...)+brackets(indexes)+" * ", indexes...)
	}
	weights := l.weights(width)
	for _, index := range slices.Backward(indexes) {
		value = l.reduced(value, width, 1, fmt.Sprintf("%s[%s] * ", weights, index), index)
	}
	return value
}

// named writes out the arms of a star, and perhaps some neighbours off them.
func (l *lattice) named(s *site, f *field, axes []int, before, after int) term {
	terms := []term{l.read(s, f, nil)}
	for _, axis := range axes {
		for offset := -before; offset <= after; offset++ {
			if offset != 0 {
				terms = append(terms, l.read(s, f, l.along(axis, signed(offset))))
			}
		}
	}
	for l.chance(30) {
		offsets := make([]string, len(l.space))
		for _, axis := range axes {
			offsets[axis] = signed(l.IntN(before+after+1) - before)
		}
		terms = append(terms, l.read(s, f, offsets))
	}
	return sumOf(convertAll(terms, func(t term) term { return l.weighted(l.weight(), t) }))
}
