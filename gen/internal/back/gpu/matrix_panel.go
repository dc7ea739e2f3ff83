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

// A panel is a slab of one operand in the pool. Its lines run the way that the operand does in memory.
type panel struct {
	kir.Span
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

// newPanel reserves a panel from a word of the pool on.
func (u *matrixUnits) newPanel(expr *ir.Expr, s side, slab, first int) *panel {
	o := &panel{expr: expr, side: s, slab: slab, alongDepth: !analysis.RunsAlong(expr, s.ranges)}
	lines, length := slab, s.length
	if o.alongDepth {
		lines, length = length, lines
	}
	o.runs = length / u.runLength()
	o.Span = u.reserve(first, first+lines*o.pitch())
	return o
}

// from returns a panel from a position along its side on.
func (u *matrixUnits) from(o *panel, position *ir.Expr) kir.Panel {
	offset := u.Times(position, o.pitch())
	if !o.alongDepth {
		offset = u.Divided(u.Times(position, u.factors.Size()), 4)
	}
	return kir.Panel{Memory: u.pool, Index: u.Plus(offset, o.Lo), Pitch: o.pitch(), AlongDepth: o.alongDepth, Span: o.Span}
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

// places returns those of the n'th group of length neighbours in a space of extents. If inside, the group is known not to reach past the end.
func (u *matrixUnits) places(n *ir.Expr, length int, extents []*ir.Expr, inside bool) (all []place) {
	points, last := u.Product(extents...), len(extents)-1
	groups, valid := u.runsIn(points, length), u.Bool(true)
	if inside {
		n = u.Ranged("k", n, u.Int(0), u.Quo(points, u.Int(int64(length))), valid)
	} else {
		n, valid = u.Below("i", n, groups)
	}
	if u.MultipleOf(extents[last], length) {
		outer := u.Unflatten(n, append(slices.Clip(extents[:last]), u.Divided(extents[last], length)))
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

// fetch issues the loads for the invocation's share of the n'th slab of a panel, and returns what stores that.
// Points outside the reduction give 0. If whole, the slab is known not to reach past its end.
func (u *matrixUnits) fetch(o *panel, d depth, n *ir.Expr, whole bool) (store func() (words []*ir.Expr)) {
	run, total := u.runLength(), o.slab*o.side.length/u.runLength()
	var stores []func() []*ir.Expr
	for first := 0; first < total; first += u.invocations {
		// Where the runs are fewer than the invocations, some of those repeat others' work.
		flat := u.Rest(u.Plus(u.invocation, first), u.Int(int64(total)))
		line, within := u.Quo(flat, u.Int(int64(o.runs))), u.Rest(flat, u.Int(int64(o.runs)))
		var sides, depths []place
		if o.alongDepth {
			sides = slices.Repeat(u.places(u.Add(o.side.first, line), 1, ir.Extents(o.side.ranges), false), run)
			depths = u.places(u.Add(u.Times(n, o.runs), within), run, d.extents, whole)
		} else {
			sides = u.places(u.Add(u.Divided(o.side.first, run), within), run, ir.Extents(o.side.ranges), false)
			depths = slices.Repeat(u.places(u.Add(u.Times(n, o.slab), line), 1, d.extents, whole), run)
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

// storeRun writes the words of a run in a line of a panel.
func (u *matrixUnits) storeRun(o *panel, line, run *ir.Expr, words []*ir.Expr) {
	index := u.Plus(u.Add(u.Times(line, o.pitch()), u.Times(run, target.Vector)), o.Lo)
	for first := 0; first < len(words); first += u.accessWords() {
		u.Emit(&kir.Store{To: u.pool, Index: u.Plus(index, first), Values: slices.Clone(words[first:][:u.accessWords()]), Span: o.Span})
	}
}
