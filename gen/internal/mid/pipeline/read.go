package pipeline

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/flow"
)

// readMemory returns a tap for a load of a neighbour from memory, or nil if it stays a load.
func (b *builder) readMemory(u *unrolled, load *ir.Expr) *ir.Expr {
	steps, ok := b.stepsOf(u, load)
	if !ok {
		return nil
	}
	var at Offset
	var follows [Directions]bool
	subs := slices.Clone(load.Args)
	for dim, step := range steps {
		if step.place < 0 {
			if subs[dim].Has&ir.HasPass != 0 {
				return nil
			}
			continue
		}
		extent, d := load.Buffer.Shape[dim], slices.Index(b.Places[:], step.place)
		wraps := d >= 0 && b.Wraps[d]
		// A load at the reader's own point is inside, so it can share the field of any edge.
		if own := step.offset == 0 && extent == u.long[step.place].Hi; own && wraps {
			step.edge = ir.OpWrap
		} else if own && d >= 0 {
			step.edge = b.edges[bufferDim{load.Buffer, dim}]
		}
		// Past the end of a periodic grid, the reader is not where its offset says.
		if wraps && (step.edge != ir.OpWrap || extent != u.long[step.place].Hi) || d < 0 && step.edge != ir.OpInvalid {
			return nil
		}
		if subs[dim] = b.Var(b.Pipeline.Axes[step.place].Index); step.edge != ir.OpInvalid {
			subs[dim] = b.Table.Apply(step.edge, subs[dim], extent)
		}
		if d >= 0 {
			at[d], follows[d] = step.offset, true
		}
	}
	for d, place := range b.Places {
		if place >= 0 && !follows[d] {
			return nil
		}
	}
	key := b.Table.Load(load.Buffer, subs...)
	if b.loaded[key] == nil {
		b.loaded[key] = &Field{Name: load.Buffer.Name, Value: key}
		b.Loaded = append(b.Loaded, b.loaded[key])
	}
	return b.tap(b.loaded[key], at)
}

// readStage returns a load of another node's result in terms of taps.
func (b *builder) readStage(u *unrolled, load *ir.Expr, from statement) *ir.Expr {
	maker := b.nodes[from.node]
	steps, ok := b.stepsOf(u, load)
	// A fault would go unreported where nothing reads its value.
	if !ok || maker.Kind != flow.Define || maker.Value.Has&ir.HasFault != 0 {
		return b.fail()
	}
	var reads [Directions]read
	index := 0
	for dim, step := range steps {
		sub, extent := load.Args[dim], load.Buffer.Shape[dim]
		place, d := slices.Index(b.Vars(maker.long), maker.Subs[dim]), slices.Index(b.Places[:], step.place)
		switch {
		case step.place != place:
			return b.fail()
		case place < 0:
			at, isConst := sub.Int()
			length, _ := extent.Int()
			if !isConst {
				return b.fail()
			} else if at < 0 || at >= length {
				return b.Zero(load.Type)
			}
			index = index*int(length) + int(at)
		case extent != u.long[place].Hi && (d < 0 || step.edge != ir.OpInvalid):
			return b.fail()
		case d >= 0 && b.Wraps[d] && step.offset != 0 && step.edge != ir.OpWrap:
			return b.fail()
		case d >= 0:
			reads[d] = read{step, sub, step.edge == ir.OpInvalid && !b.Inside(sub, extent).IsBool(true)}
		}
	}
	f := b.field(component{from, index})
	var at Offset
	for d, r := range reads {
		at[d], f.Zeroed[d] = r.offset, f.Zeroed[d] || r.mayLeave
	}
	return b.Select(b.Var(b.NearEdge), b.choose(u, f, reads, Planes, at), b.tap(f, at))
}

func (b *builder) fail() *ir.Expr {
	b.failed = true
	return nil
}

// A read is a step of a load, and its subscript.
type read struct {
	step
	sub      *ir.Expr
	mayLeave bool
}

// choose returns the tap at an offset, or the one that clamping or mirroring leads to along the directions from d on.
func (b *builder) choose(u *unrolled, f *Field, reads [Directions]read, d Direction, at Offset) *ir.Expr {
	if d == Directions {
		return b.tap(f, at)
	}
	r, value := reads[d], b.choose(u, f, reads, d+1, at)
	if r.edge != ir.OpClamp && r.edge != ir.OpMirror {
		return value
	}
	reach := max(r.offset, -r.offset)
	b.EdgeReach[d] = max(b.EdgeReach[d], reach)
	for at[d] = -reach; at[d] <= reach; at[d]++ {
		if at[d] != r.offset && (r.edge == ir.OpMirror || at[d]*r.offset >= 0) {
			value = b.Select(b.Eq(r.sub, b.Plus(b.Var(u.long[r.place].Index), at[d])), b.choose(u, f, reads, d+1, at), value)
		}
	}
	return value
}
