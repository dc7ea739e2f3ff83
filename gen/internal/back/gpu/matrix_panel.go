package gpu

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/back/kir"
	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/target"
)

// A side is the rows or the columns of a tile: length flat positions in ranges, from first on.
type side struct {
	ranges []ir.Range
	first  *ir.Expr
	length int
}

// A panel is a slab of one operand in shared memory. Its lines run the way that the operand does in memory.
type panel struct {
	region
	expr       *ir.Expr
	side       side
	slab       int
	alongDepth bool
	// runs is the length of a line. A spare run follows each, which spreads a column over the banks.
	runs int
}

func (o *panel) pitch() int { return (o.runs + 1) * target.Vector }

// runLength returns the number of factors in a run.
func (u *matrixUnits) runLength() int { return target.RunBytes / u.factors.Size() }

// newPanel reserves a panel from a word of a memory on.
func (u *matrixUnits) newPanel(memory *kir.Memory, expr *ir.Expr, s side, slab, first int) *panel {
	o := &panel{expr: expr, side: s, slab: slab, alongDepth: !analysis.RunsAlong(expr, s.ranges)}
	lines, length := slab, s.length
	if o.alongDepth {
		lines, length = length, lines
	}
	o.runs = length / u.runLength()
	o.region = u.reserve(memory, first, first+lines*o.pitch())
	return o
}

// from returns a panel's factors from a position along its side, and from a depth, on.
func (u *matrixUnits) from(o *panel, position *ir.Expr, depth int) kir.Factors {
	line, within := position, u.Int(int64(depth))
	if !o.alongDepth {
		line, within = within, line
	}
	offset := u.Add(u.Times(line, o.pitch()), u.Divided(u.Times(within, u.factors.Size()), 4))
	return kir.Factors{Panel: kir.Panel{Memory: o.memory, Index: u.Plus(offset, o.Lo), Pitch: o.pitch(), AlongDepth: o.alongDepth, Span: o.Span}}
}

// A depth numbers the points of a reduction's ranges. Of several, a long last one is padded to whole runs, so that no run crosses its end.
type depth struct {
	ranges  []ir.Range
	extents []*ir.Expr
	points  *ir.Expr
}

func (u *matrixUnits) depthOf(ranges []ir.Range) depth {
	d, last, run := depth{ranges: ranges}, len(ranges)-1, u.runLength()
	for i := range ranges {
		d.extents = append(d.extents, u.Points(ranges[i:i+1]))
	}
	if last > 0 && !u.Target.HasAtMost(ranges[last:], 2*run) {
		d.extents[last] = u.runsIn(d.extents[last], run)
		d.extents[last] = u.Times(d.extents[last], run)
	}
	d.points = u.Product(d.extents...)
	return d
}

// runsIn returns how many runs of a length cover an extent.
func (u *matrixUnits) runsIn(extent *ir.Expr, length int) *ir.Expr {
	if u.MultipleOf(extent, length) {
		return u.Divided(extent, length)
	}
	return u.CeilQuo(extent, u.Int(int64(length)))
}

// A place is the coordinates of a point in some ranges, and whether it is inside them.
type place struct {
	coords []*ir.Expr
	valid  *ir.Expr
}

// A space is the points of a side or of a depth.
type space struct {
	extents []*ir.Expr
	// inside says that the groups that are asked for do not reach past its end.
	inside bool
	// side says that nothing is made of the factors past its end, so the last group may stand in for those.
	side bool
}

// places returns those of the n'th group of length neighbours in a space.
func (u *matrixUnits) places(n *ir.Expr, length int, s space) (all []place) {
	extents, inside := s.extents, s.inside
	points, last := u.Product(extents...), len(extents)-1
	groups, valid := u.runsIn(points, length), u.Bool(true)
	switch {
	case inside:
		n = u.Ranged("k", n, u.Int(0), u.Quo(points, u.Int(int64(length))), valid)
	case s.side && !u.Less(n, groups).IsBool(true):
		n, valid = u.Clamped("i", n, groups)
	default:
		n, valid = u.Below("i", n, groups)
	}
	if u.MultipleOf(extents[last], length) {
		counts := append(slices.Clip(extents[:last]), u.Divided(extents[last], length))
		outer := u.Unflatten(n, counts)
		if !s.side && len(outer) > 1 {
			// Names keep what changes from slab to slab apart from the rest of an address.
			for i, coord := range outer {
				outer[i] = u.Ranged("at", coord, u.Int(0), counts[i], valid)
			}
		}
		for c := range length {
			all = append(all, place{append(slices.Clip(outer[:last]), u.Plus(u.Times(outer[last], length), c)), valid})
		}
		return all
	}
	for c := range length {
		flat := u.Plus(u.Times(n, length), c)
		all = append(all, place{u.Unflatten(flat, extents), u.And(valid, u.Or(u.Bool(inside), u.Less(flat, points)))})
	}
	return all
}

// A depthSlab is the n'th part of a depth. If whole, it is known not to reach past the end.
type depthSlab struct {
	depth
	n     *ir.Expr
	whole bool
	// known has the places of its groups, which most of an invocation's runs have in common.
	known map[depthGroup][]place
}

// A depthGroup is the n'th group of length neighbours in a depth.
type depthGroup struct {
	n      *ir.Expr
	length int
}

func (d depth) slab(n *ir.Expr, whole bool) depthSlab {
	return depthSlab{d, n, whole, map[depthGroup][]place{}}
}

func (u *matrixUnits) placesIn(s depthSlab, g depthGroup) []place {
	if s.known[g] == nil {
		s.known[g] = u.places(g.n, g.length, space{extents: s.extents, inside: s.whole})
	}
	return s.known[g]
}

// fetch issues the loads for the invocation's share of a panel in a slab, and returns what stores that. Points outside the reduction give 0.
func (u *matrixUnits) fetch(o *panel, d depthSlab) (store func() (words []*ir.Expr)) {
	run, total := u.runLength(), o.slab*o.side.length/u.runLength()
	var stores []func() []*ir.Expr
	for first := 0; first < total; first += u.invocations {
		// Where the runs are fewer than the invocations, some of those repeat others' work.
		line, within := u.runAt(o, u.Rest(u.Plus(u.invocation, first), u.Int(int64(total))))
		var sides, depths []place
		if o.alongDepth {
			sides = slices.Repeat(u.places(u.Add(o.side.first, line), 1, space{extents: ir.Extents(o.side.ranges), side: true}), run)
			depths = u.placesIn(d, depthGroup{u.Add(u.Times(d.n, o.runs), within), run})
		} else {
			sides = u.places(u.Add(u.Divided(o.side.first, run), within), run, space{extents: ir.Extents(o.side.ranges), side: true})
			depths = slices.Repeat(u.placesIn(d, depthGroup{u.Add(u.Times(d.n, o.slab), line), 1}), run)
		}
		factors := make([]*ir.Expr, run)
		for c := range factors {
			last, valid := len(d.ranges)-1, depths[c].valid
			if d.extents[last] != d.ranges[last].Hi {
				valid = u.And(valid, u.Less(depths[c].coords[last], d.ranges[last].Hi))
			}
			value := u.At(slices.Concat(o.side.ranges, d.ranges), slices.Concat(sides[c].coords, depths[c].coords)).Apply(o.expr)
			factors[c] = u.When(u.And(sides[c].valid, valid), value)
		}
		words := u.FetchFactors(factors)
		stores = append(stores, func() []*ir.Expr {
			run := words()
			u.storeRun(o, line, within, run)
			return run
		})
	}
	return func() (words []*ir.Expr) {
		for _, store := range stores {
			words = append(words, store()...)
		}
		return words
	}
}

// bankRuns is the number of runs that the banks of shared memory hold side by side.
const bankRuns = 8

// runAt returns the line of a panel that has its n'th run, and the run's place in that.
// Where two lines fill the banks, it pairs lines that are four apart: the spare runs make those fall in different ones.
func (u *matrixUnits) runAt(o *panel, n *ir.Expr) (line, within *ir.Expr) {
	line, within = u.Quo(n, u.Int(int64(o.runs))), u.Rest(n, u.Int(int64(o.runs)))
	if o.runs == bankRuns/2 {
		group, pair := u.Quo(line, u.Int(bankRuns)), u.Rest(u.Quo(line, u.Int(2)), u.Int(bankRuns/2))
		line = u.Add(u.Times(group, bankRuns), u.Add(u.Times(u.Rest(line, u.Int(2)), bankRuns/2), pair))
	}
	return line, within
}

// storeRun writes the words of a run in a line of a panel.
func (u *matrixUnits) storeRun(o *panel, line, run *ir.Expr, words []*ir.Expr) {
	index := u.Plus(u.Add(u.Times(line, o.pitch()), u.Times(run, target.Vector)), o.Lo)
	for first := 0; first < len(words); first += u.accessWords() {
		u.Emit(&kir.Store{To: o.memory, Index: u.Plus(index, first), Values: slices.Clone(words[first:][:u.accessWords()]), Span: o.Span})
	}
}
