package flow

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/gen/internal/mid/analysis"
	"github.com/kiln/kiln/runtime/plan"
)

// safeHits is the number of f32 additions to one element that stay within the bound of docs/accuracy.md by themselves.
const safeHits = 1024

// NeedsResidual reports whether an Update may add so many terms to an f32 that their rounding errors must be kept.
func (s *Spec) NeedsResidual(block *Block, n *Node) bool {
	if n.Op != ir.OpAdd || n.Out.Type != plan.F32 {
		return false
	}
	// Updates that follow each other may share a dispatch, and then the residual too.
	if base := block.Def(n.Base); base != nil && base.Compensated {
		return true
	}
	return !s.hitsFew(n).IsBool(true)
}

// hitsFew returns the condition on dims under which at most safeHits points of an Update hit one element.
func (s *Spec) hitsFew(n *Node) *ir.Expr {
	colliding := slices.DeleteFunc(slices.Clone(n.Axes), func(r ir.Range) bool { return s.Determines(n.Subs, n.Out.Shape, n.Axes, r) })
	if !analysis.Storable(colliding) {
		return s.Bool(false)
	}
	return s.Less(s.Points(colliding), s.Int(safeHits+1))
}

// Residual returns a new buffer for the rounding errors of compensated Updates to one target, in one of the forms that
// kir.Memory lists. Clearing it must not cost more than they do, so a target far larger than their points gets a hash table.
func (s *Spec) Residual(updates []*Node) *ir.Buffer {
	// A table has two words a slot, and is at most half full.
	const wordsPerElement, mostElements = 4, 1<<29 - 1
	target := updates[0].Out
	few, elements := s.Bool(true), s.Int(1)
	for _, n := range updates {
		few = s.And(few, s.hitsFew(n))
		elements = s.Min(s.Add(elements, s.Min(s.elementsHit(n), s.Int(mostElements))), s.Int(mostElements))
	}
	words := s.Times(s.Select(few, s.Int(1), elements), wordsPerElement)
	return Temp(target.Name+".residual", plan.F32, []*ir.Expr{s.Min(s.Product(target.Shape...), words)})
}

// elementsHit returns an expression of dims that bounds the elements that an Update changes.
func (s *Spec) elementsHit(n *Node) *ir.Expr {
	counts := make([]*ir.Expr, len(n.Axes))
	for i, axis := range n.Axes {
		if analysis.Storable(n.Axes[i : i+1]) {
			counts[i] = s.Points(n.Axes[i : i+1])
		} else if counts[i] = s.keysAlong(n.Subs, axis.Index); counts[i] == nil {
			return s.Product(n.Out.Shape...)
		}
	}
	return s.Product(counts...)
}

// keysAlong bounds the values that subs take along an index, if they use it only to subscript buffers of keys. Otherwise it returns nil.
func (s *Spec) keysAlong(subs []*ir.Expr, index *ir.Var) *ir.Expr {
	longest, bounded := s.Int(0), true
	ir.Walk(func(e *ir.Expr) bool {
		if axis := slices.Index(e.Args, s.Var(index)); e.Op == ir.OpLoad && axis >= 0 && e.Buffer.Shape[axis].OfDims() {
			longest = s.Max(longest, e.Buffer.Shape[axis])
			return false
		}
		bounded = bounded && e.Var != index
		return e.Uses(index)
	}, subs...)
	if !bounded {
		return nil
	}
	// Past the end, every key is 0.
	return s.Plus(longest, 1)
}
