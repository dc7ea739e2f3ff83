package pipeline

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/gen/internal/mid/flow"
	"github.com/kiln/kiln/runtime/plan"
)

const (
	// maxSize bounds the expression nodes at one point of the grid, with all passes.
	maxSize = 6000
	// maxWindow bounds the points of a reduction that is written out.
	maxWindow = 256
	// alwaysShort is the extent up to which an axis is short even if statements read their neighbours along it.
	alwaysShort = 4
)

// An unrolled is a node with its short axes and its windows written out.
type unrolled struct {
	*flow.Node
	long, short []ir.Range
	// components has the node at each point of short, with only the long axes.
	components []*flow.Node
}

// shortExtents returns the extents, of at most limit, whose axes are to be written out: those that come last in
// memory, that some node lacks, or along which a node is not elementwise. The others stay axes of the grid.
func shortExtents(s *flow.Spec, nodes []*flow.Node, limit int) map[*ir.Expr]bool {
	short, slid := map[*ir.Expr]bool{}, map[*ir.Expr]bool{}
	for _, n := range nodes {
		trailing := true
		for _, axis := range slices.Backward(n.Axes) {
			if !s.HasAtMost([]ir.Range{axis}, limit) {
				trailing = false
				continue
			}
			lacking := slices.ContainsFunc(nodes, func(other *flow.Node) bool { return !slices.Contains(ir.Extents(other.Axes), axis.Hi) })
			elementwise, slides := useOf(s, n, axis)
			short[axis.Hi] = short[axis.Hi] || trailing || lacking || !elementwise
			slid[axis.Hi] = slid[axis.Hi] || slides && !s.HasAtMost([]ir.Range{axis}, alwaysShort)
		}
	}
	for extent, slides := range slid {
		short[extent] = short[extent] && !slides
	}
	return short
}

// useOf reports whether all of a node's loads follow an axis, and whether some do so at an offset.
func useOf(s *flow.Spec, n *flow.Node, axis ir.Range) (elementwise, slides bool) {
	elementwise = true
	for _, load := range analysis.Loads(n.Exprs()...) {
		follows := false
		for dim, sub := range load.Args {
			offset, _, ok := s.Neighbour(sub, axis.Index, load.Buffer.Shape[dim])
			follows, slides = follows || ok, slides || ok && offset != 0
		}
		if load.Buffer.Role == plan.Table && load.Uses(axis.Index) || !follows && load.UsesAny(ir.Indexes(n.Axes)) {
			elementwise = false
		}
	}
	return elementwise, slides
}

// unroll writes out a node. It fails if a loop remains, or the code would be too large.
func unroll(s *flow.Spec, n *flow.Node, short map[*ir.Expr]bool, limit int) (u *unrolled, ok bool) {
	u = &unrolled{Node: n}
	for _, axis := range n.Axes {
		if short[axis.Hi] {
			u.short = append(u.short, axis)
		} else {
			u.long = append(u.long, axis)
		}
	}
	points, _ := s.Fixed(u.short)
	if points == 0 || points > 2*limit {
		return nil, false
	}
	flat := *n
	flat.Rewrite(windowWriter(s, n.Axes, limit))
	if len(analysis.Loops(flat.Exprs()...)) > 0 {
		return nil, false
	}
	for point := range points {
		component := flat
		component.Axes = u.long
		component.Rewrite(s.At(u.short, s.Unflatten(s.Int(int64(point)), ir.Extents(u.short))).Apply)
		component.Rewrite(zeroDropper(s))
		if u.components = append(u.components, &component); analysis.Size(flow.Exprs(u.components)...) > maxSize {
			return nil, false
		}
	}
	return u, true
}

// windowWriter writes out the reductions that are short, or that slide along axes.
func windowWriter(s *flow.Spec, axes []ir.Range, limit int) func(*ir.Expr) *ir.Expr {
	return s.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasReduce == 0 || len(e.Free) == 0 }, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpReduce || e.Body().Op == ir.OpTuple {
			return e
		}
		slides := slices.ContainsFunc(analysis.Loads(e.Body()), func(load *ir.Expr) bool {
			return slices.ContainsFunc(load.Args, func(sub *ir.Expr) bool { return sub.UsesAny(e.Bound) && sub.UsesAny(ir.Indexes(axes)) })
		})
		points, fixed := s.Fixed(e.Ranges())
		if !fixed || points > maxWindow || points > limit && !slides || points*analysis.Size(e.Body()) > 2*maxSize {
			return e
		}
		return s.WriteOut(s.CombinerOf(e), s.Masked(e), e.Ranges())
	}).Rewrite
}

// zeroDropper drops the tests that give a load 0 outside its buffer, as it has anyway.
func zeroDropper(s *flow.Spec) func(*ir.Expr) *ir.Expr {
	return s.Rewriter(func(e *ir.Expr) bool { return e.Has&ir.HasLoad == 0 }, func(e *ir.Expr) *ir.Expr {
		if e.Op != ir.OpSelect || e.Args[1].Op != ir.OpLoad || e.Args[2] != s.Zero(e.Type) {
			return e
		}
		load := e.Args[1]
		inside := analysis.Conjuncts(s.InsideAll(load.Args, load.Buffer.Shape))
		if slices.ContainsFunc(analysis.Conjuncts(e.Args[0]), func(test *ir.Expr) bool { return !slices.Contains(inside, test) }) {
			return e
		}
		return load
	}).Rewrite
}

// interleaved returns the number of components of a Define that follow its last long axis in memory.
func (u *unrolled) interleaved(s *flow.Spec) int {
	last := slices.Index(u.Subs, s.Var(u.long[len(u.long)-1].Index))
	count, _ := s.Product(u.Out.Shape[last+1:]...).Int()
	return int(count)
}
