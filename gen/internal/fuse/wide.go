package fuse

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/gen/internal/diag"
	"github.com/kiln/kiln/gen/internal/flow"
	"github.com/kiln/kiln/gen/internal/ir"
)

// maxInputs leaves a node room for its own results.
const maxInputs = maxBuffers - 2

// splitWide stores parts of each node that reads more buffers than a kernel can bind.
//
//	y = a0 + ... + a39    becomes    t = a0 + ... + a25; y = t + a26 + ... + a39
func splitWide(s *flow.Spec, block *flow.Block) error {
	nodes := block.Nodes
	block.Nodes = nil
	for _, n := range nodes {
		for count := len(buffersOf(n.Exprs()...)); count > maxInputs; {
			part := storePart(s, n)
			fewer := len(buffersOf(n.Exprs()...))
			if part == nil || fewer >= count {
				return diag.List{{Pos: n.Pos, Msg: fmt.Sprintf("rule %s: this statement reads %d buffers, and a kernel can read %d; "+
					"kiln cannot divide it, so assign parts of it to temps", n.Rule, count, maxInputs)}}
			}
			block.Add(part)
			count = fewer
		}
		block.Add(n)
	}
	return nil
}

// storePart replaces the widest part of n that fits a kernel with a load, and returns the node that stores it.
func storePart(s *flow.Spec, n *flow.Node) *flow.Node {
	width := func(e *ir.Expr) int { return len(buffersOf(e)) }
	widest := func(exprs []*ir.Expr) int {
		return slices.Index(exprs, slices.MaxFunc(exprs, func(a, b *ir.Expr) int { return width(a) - width(b) }))
	}
	around, guard := n.Axes, s.Bool(true)
	part := n.Exprs()[widest(n.Exprs())]
	if part != n.Cond {
		guard = n.Cond
	}
	guarded := func() *ir.Expr {
		if part.Has&ir.HasFault == 0 {
			return part
		}
		return s.Select(guard, part, s.Zero(part.Type))
	}
	for width(guarded()) > maxInputs && len(part.Args) > 0 {
		next := widest(part.Args)
		switch {
		case part.Op == ir.OpReduce:
			if around = slices.Concat(around, part.Ranges()); next == 0 {
				guard = s.And(guard, part.Cond())
			}
		case part.Op == ir.OpLoop && part.Has&ir.HasFault != 0:
			// No guard can say which passes run.
			return nil
		default:
			guard = s.And(guard, s.Enters(part, next))
		}
		part = part.Args[next]
	}
	value := guarded()
	used := slices.DeleteFunc(slices.Clone(around), func(r ir.Range) bool { return !value.Uses(r.Index) })
	if width(value) > maxInputs || part.Op == ir.OpLoop || !flow.Storable(used) || len(used) < len(value.Free) {
		return nil
	}
	stored := s.Define(flow.Temp(n.Out.Name+flow.PartSuffix, part.Type, ir.Extents(used)), used, value, n.Origin)
	n.Rewrite(s.Replacer(map[*ir.Expr]*ir.Expr{part: s.Load(stored.Out, s.Vars(used)...)}).Rewrite)
	return stored
}
