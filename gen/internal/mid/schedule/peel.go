package schedule

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/gen/internal/target"
)

// A Peel starts the runs of each row where one buffer has them, and leaves the points before and after them to be visited singly.
// The other buffers' runs, where they start elsewhere, are cut from two. In the zero Peel, nothing is peeled.
type Peel struct {
	Buffer *ir.Buffer
	// Start is the address of a row's first element, in the indexes of the nest.
	Start, Length *ir.Expr
}

// PeeledEnds is a power of two that is no less than the points of a row that are in no run.
const PeeledEnds = 2 * target.Vector

const (
	// leastInMap is the length of a map's row from which its runs make up for its ends, which other workgroups visit.
	leastInMap = 1024
	// leastInTeam is the same for a team, which takes the ends along.
	leastInTeam = 16
)

// A stream is an access that takes one element after another along a row.
type stream struct {
	buffer *ir.Buffer
	// start is as in Peel.
	start  *ir.Expr
	stored bool
}

func (s stream) isNarrow() bool { return s.buffer.Type.Size() < 4 }

// unalignedCost estimates what a run loses by starting elsewhere than its memory does. A load
// takes two and shifts their words, a store takes four, and a narrow store takes eight atomics.
func (s stream) unalignedCost() int {
	switch {
	case !s.stored:
		return s.buffer.Type.Size()
	case s.isNarrow():
		return 100
	}
	return 8
}

// streams returns the length of the rows of the kernel's first nest, and the accesses along them.
func (p *Planner) streams() (length *ir.Expr, streams []stream) {
	resolve := p.Resolver(nil).Rewrite
	axes, members := p.lead.Rewritten(resolve)
	outer := ir.Indexes(axes)
	add := func(buffer *ir.Buffer, subs []*ir.Expr, index *ir.Var, stored bool) {
		slope, start := p.Builder.Affine(p.Flatten(subs, buffer.Shape), index)
		if slope == 1 && subs[len(subs)-1].Uses(index) && start.Has&(ir.HasReduce|ir.HasLoop) == 0 {
			streams = append(streams, stream{buffer, resolve(start), stored})
		}
	}
	along := func(index *ir.Var, member *flow.Node, exprs ...*ir.Expr) {
		if member != nil && (member.Kind == flow.Define || member.Kind == flow.Update && !member.Accumulates()) && !p.lead.Internal[member.Out] {
			add(member.Out, member.Subs, index, true)
		}
		for _, load := range analysis.Loads(exprs...) {
			add(load.Buffer, load.Args, index, false)
		}
	}
	switch {
	case len(axes) == 0:
		return nil, nil
	case !byRows(p.Spec, p.lead):
		row := axes[len(axes)-1]
		for _, member := range members {
			if p.lead.Pattern == analysis.Columns {
				along(row.Index, nil, member.Exprs()...)
			} else {
				along(row.Index, member, member.Exprs()...)
			}
		}
		return row.Hi, streams
	}
	length, _ = longestRow(p.Spec, axes, members)
	isRow := func(ranges []ir.Range) bool {
		return len(ranges) == 1 && ranges[0].Lo.IsInt(0) && ranges[0].Hi == length
	}
	for _, member := range members {
		if inner := member.Axes[len(axes):]; isRow(inner) {
			along(inner[0].Index, member, member.Exprs()...)
		}
	}
	ir.Walk(func(e *ir.Expr) bool {
		if e.Op == ir.OpReduce && isRow(e.Ranges()) {
			along(e.Bound[0], nil, e.Body(), e.Cond())
		}
		return e.Has&ir.HasReduce != 0
	}, flow.Exprs(members)...)
	return length, slices.DeleteFunc(streams, func(s stream) bool {
		return slices.ContainsFunc(s.start.Free, func(v *ir.Var) bool { return !slices.Contains(outer, v) })
	})
}

// mayPeel reports whether a kind of schedule has rows that may start between two runs, and could keep its wide accesses in them.
func (p *Planner) mayPeel(kind Kind) bool {
	nest := p.lead
	switch {
	case p.dispatch.Workgroup != 0 || hasWideTypes(nest) || slices.ContainsFunc(nest.Members, scattersWide) || nest.Pipeline != nil:
		return false
	case kind == KindMap:
		exprs := nest.Exprs()
		if len(nest.Axes) < 2 || !analysis.Storable(nest.Axes) || analysis.Size(exprs...)*target.Vector > unrollSize ||
			slices.ContainsFunc(exprs, func(e *ir.Expr) bool { return e.Has&ir.HasLoop != 0 }) || byRows(p.Spec, nest) ||
			flat(p.Spec, nest.Axes, nest.Members) || slices.ContainsFunc(analysis.Loads(exprs...), p.breaksRuns) {
			return false
		}
	case kind == KindColumns:
		if !analysis.Storable(nest.Axes) || byRows(p.Spec, nest) {
			return false
		}
	case kind == KindRows, kind == KindResident, kind == KindStreamed:
		if nest.Pattern == analysis.Segments || !byRows(p.Spec, nest) {
			return false
		}
	case kind != KindTranspose:
		return false
	}
	length, streams := p.streams()
	if len(streams) == 0 || !length.OfDims() {
		return false
	}
	return !p.MultipleOf(length, target.Vector) || kind == KindTranspose && !p.MultipleOf(nest.Axes[nest.Across].Hi, target.Vector)
}

// breaksRuns reports whether a map's load moves along its rows, but in other steps than one, or past their ends as a stencil does.
func (p *Planner) breaksRuns(load *ir.Expr) bool {
	index, last := p.lead.Axes[len(p.lead.Axes)-1].Index, len(load.Args)-1
	if !load.Uses(index) || slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.Has&ir.HasLoad != 0 && sub.Uses(index) }) {
		return false
	}
	return p.Stride(load.Args[last], index) != 1 || !p.Inside(load.Args[last], load.Buffer.Shape[last]).IsBool(true)
}

// peelingFails returns where a peeled choice would be wrong: an overlapped run needs a row that holds it.
func (p *Planner) peelingFails(c Choice) *ir.Expr {
	switch axes := p.lead.Axes; c.Kind {
	case KindColumns:
		return p.Less(axes[len(axes)-1].Hi, p.Int(target.Vector))
	case KindTranspose:
		return p.Less(axes[p.lead.Across].Hi, p.Int(target.Vector))
	}
	return p.Bool(false)
}

// peelingLoses returns where the same kind is faster without it.
func (p *Planner) peelingLoses(c Choice) *ir.Expr {
	length, streams := p.streams()
	switch narrow := slices.ContainsFunc(streams, stream.isNarrow); {
	case c.Kind == KindTranspose && !slices.ContainsFunc(streams, func(s stream) bool { return s.stored && s.isNarrow() }):
		return p.fewTiles()
	case c.Kind == KindMap:
		return p.Less(length, p.Int(leastInMap))
	case narrow && c.Kind == KindStreamed:
		return p.Bool(false)
	case narrow:
		return p.Less(length, p.Int(leastInTeam))
	case c.Kind == KindColumns, c.Kind == KindStreamed, p.terse, !analysis.Storable(p.lead.Axes):
		// On whole words these gain nothing, or too little for another shader.
		return p.Bool(true)
	}
	// Few rows wait for memory rather than move it.
	return p.Or(p.Less(length, p.Int(leastInTeam)), p.Less(p.Points(p.lead.Axes), p.Int(int64(p.gpu.ResidentGroups))))
}

// peel aligns the stream that leaves the others the least to lose.
func (t *tiler) peel() Peel {
	length, streams := t.streams()
	loss := func(lead stream) (sum int) {
		for _, s := range streams {
			if !t.MultipleOf(t.Sub(s.start, lead.start), target.Vector) {
				sum += s.unalignedCost()
			}
		}
		return sum
	}
	// A vector that all rows share is in the cache, so it gives way in a tie.
	lead := slices.MinFunc(streams, func(a, b stream) int {
		return cmp.Or(cmp.Compare(loss(a), loss(b)), cmp.Compare(len(b.start.Free), len(a.start.Free)))
	})
	return Peel{lead.buffer, lead.start, length}
}
