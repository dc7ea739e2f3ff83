package flow

import (
	"math"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// leastBinding is the size of the largest buffer that every Vulkan device can bind.
const leastBinding = 128 << 20

// IsStack reports whether a home is one of ir.Spec.Stacks, or the words of one, and may be too large to bind whole.
func (s *Spec) IsStack(home *ir.Buffer) bool {
	for quantised, words := range s.words {
		if words == home {
			return s.stacks[quantised]
		}
	}
	return s.stacks[home]
}

// findStacks fills in stacks, once the buffers have their homes.
func (s *Spec) findStacks() {
	s.stacks = map[*ir.Buffer]bool{}
	for buffer := range s.Source.Stacks() {
		home := s.homes[buffer]
		elements := 1.0
		for _, extent := range home.Shape {
			elements *= float64(s.Greatest(extent))
		}
		if s.Greatest(home.Shape[0]) > 1 && home.Type.Bytes(int64(min(elements, math.MaxInt32))) > leastBinding {
			s.stacks[home] = true
		}
	}
}

// keepToSlice follows the statement that has just been added. If that assigns to a slice of a stack, it
// rules out what later passes would do to all of the buffer, which no kernel may be able to bind.
func (b *builder) keepToSlice(home, before *ir.Buffer) {
	if !b.stacks[home] || b.latest(home) == before {
		return
	}
	n := b.block.Def(b.latest(home))
	fixed := !slices.ContainsFunc(home.Shape, func(extent *ir.Expr) bool { return extent.Op != ir.OpConst })
	if b.options.FewestDispatches && !fixed {
		return // It may well be small, and a promise must hold.
	}
	used := slices.DeleteFunc(slices.Clone(n.Axes), func(r ir.Range) bool { return n.FirstUse(r.Index) == len(n.Subs) })
	// Package rewrite would define the whole buffer anew if that saved a dispatch, or if the slice were half of it.
	// Of a dynamic pair that constants subscript, such as the fields of a simulation, that is the far likelier wish.
	redefined := b.options.FewestDispatches || home.Shape[0].IsInt(2) && (fixed || n.Subs[0].Op != ir.OpConst)
	switch {
	case n.Op != ir.OpInvalid && len(used) > 0 && !b.Injective(n.Subs, home.Shape, used):
		b.scatterInCopy(n)
	case redefined && home.Role == plan.State && (n.Op == ir.OpInvalid || len(used) == len(n.Axes)):
		b.updateInPlace(n)
	}
}

// scatterInCopy has the block's last node accumulate in a copy of its slice. Private copies, residuals and widening are then of that size.
func (b *builder) scatterInCopy(n *Node) {
	index, shape := n.Subs[0], n.Out.Shape[1:]
	inside := b.Inside(index, n.Out.Shape[0])
	axes, coords := b.Axes(shape)
	subs := append([]*ir.Expr{index}, coords...)
	scatter := *n
	scatter.Base, scatter.Out, scatter.Subs = Temp(n.Out.Name, n.Out.Type, shape), Temp(n.Out.Name, n.Out.Type, shape), n.Subs[1:]
	scatter.Cond = b.And(n.Cond, b.Checked(inside, b.Bool(true), plan.BadWrite, n.Origin))

	b.block.Nodes = b.block.Nodes[:len(b.block.Nodes)-1]
	b.block.Add(b.Define(scatter.Base, nil, b.Load(n.Base, subs...), n.Origin))
	b.block.Add(&scatter)
	b.block.Add(&Node{Kind: Update, Out: n.Out, Base: n.Base, Axes: axes, Subs: subs, Value: b.Load(scatter.Out, coords...), Cond: inside, Origin: n.Origin})
}

// updateInPlace turns an Assign whose points hit different elements into an Update.
func (b *builder) updateInPlace(n *Node) {
	if n.Op != ir.OpInvalid {
		n.Op, n.Value = ir.OpInvalid, b.Apply(n.Op, b.Load(n.Base, n.Subs...), n.Value)
	}
	n.Value = b.Convert(n.Out.Type, n.Value)
	b.MakeUpdate(n)
}
