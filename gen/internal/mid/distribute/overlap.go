package distribute

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// A draft is one local statement in the making. It is built once as a survey, which ignores the ends of
// the block and so learns how far the statement reaches past them, and again for the rows that need ghosts.
type draft struct {
	*source
	// shared says that the points are shared out by what they read, not by what they write.
	shared bool
	// own has the statement's ranges, and rows is the position of the one that runs over the written rows, or -1.
	own  []ir.Range
	rows int

	surveying bool
	reached   []*ir.Buffer
	reaches   map[*ir.Buffer]reach
	gathers   bool // whether it reads ghosts through a matrix
	needed    []*exchange

	hoisting bool
	hoisted  []step
	rim      *rim
}

func (src *source) newDraft() *draft {
	return &draft{source: src, rows: -1, surveying: true, reaches: map[*ir.Buffer]reach{}}
}

// place adds the statement that build makes, with the exchanges that it needs. As much of it as can runs while they travel.
func (src *source) place(build func(*draft) *ir.Stmt) {
	d := src.newDraft()
	survey := build(d)
	d.surveying = false
	var width reach
	for _, b := range d.reached {
		d.bandOf(b, d.reaches[b])
		width = width.union(d.reaches[b])
	}
	var during, after []step
	switch {
	case len(d.reached) > 0 && len(d.needed) > 0 && !d.gathers && d.rows >= 0:
		during, after = d.insideThenEnds(survey, width, build)
	case len(d.reached) > 0:
		after = []step{src.step(build(d))}
	case len(d.needed) > 0:
		d.hoisting = d.rows >= 0 || d.shared // else the statement's condition picks this rank's points
		after = []step{src.step(build(d))}
		during = d.hoisted
	default:
		after = []step{src.step(survey)}
	}
	if len(d.needed) > 0 {
		start, finish := src.communicate(d.needed)
		during = slices.Concat(start, during, []step{finish})
		src.current = append(src.current, d.needed...)
	}
	src.run(append(during, after...)...)
}

// insideThenEnds splits a statement by rows: those that need no ghosts, and those within width of an end of the block.
func (d *draft) insideThenEnds(inside *ir.Stmt, width reach, build func(*draft) *ir.Stmt) (during, after []step) {
	for _, b := range d.reached {
		if d.blocks[b] == inside.Target {
			during = append(during, d.saveRim(b, width.before+width.after))
		}
	}
	rows := &inside.Ranges[d.rows]
	if width.before > 0 {
		low := build(d)
		rows.Lo = d.Apply(ir.OpMax, rows.Lo, d.Int(width.before))
		low.Ranges[d.rows].Hi = d.Apply(ir.OpMin, rows.Hi, d.Int(width.before))
		after = append(after, d.step(low))
	}
	if width.after > 0 {
		high, limit := build(d), d.sub(d.length, d.Int(width.after))
		rows.Hi = d.Apply(ir.OpMin, rows.Hi, limit)
		high.Ranges[d.rows].Lo = d.Apply(ir.OpMax, rows.Lo, limit)
		after = append(after, d.step(high))
	}
	return append(during, d.step(inside)), after
}

// A rim keeps the rows at both ends of a block that is updated in place. The
// ends are computed last, but must see the values from before the statement.
type rim struct {
	of   *ir.Buffer
	load func(subs []*ir.Expr) *ir.Expr
}

// saveRim returns the step that saves the first and last depth rows of b, and makes later reads of b use them.
func (d *draft) saveRim(b *ir.Buffer, depth int64) step {
	saved := d.like(b, "rim", d.Int(2*depth))
	gap := d.sub(d.length, d.Int(2*depth)) // negative where the two ends overlap
	d.rim = &rim{b, func(subs []*ir.Expr) *ir.Expr {
		// A row outside the block falls outside the rim too, and so meets the same boundary.
		first := d.less(subs[0], d.Apply(ir.OpMin, d.Int(depth), d.length))
		return d.Load(saved, withRows(d.choose(first, subs[0], d.sub(subs[0], gap)), subs)...)
	}}
	return d.step(d.fill(saved, ir.OpInvalid, func(subs []*ir.Expr) *ir.Expr {
		row := d.choose(d.less(subs[0], d.Int(depth)), subs[0], d.add(subs[0], gap))
		return d.choose(d.within(row, d.Int(0), d.length), d.Load(d.blocks[b], withRows(row, subs)...), d.Const(b.Type.Value(), 0))
	}))
}
