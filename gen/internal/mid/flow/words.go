package flow

import (
	"iter"
	"maps"
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
	"github.com/kiln/kiln/runtime/plan"
)

// Words returns a second home on the memory of a quantised one, with the same axes, whose rows are integers.
// Those are u32 if every row is a whole number of them, and else u16: a block's bytes are only sure to be even.
func (s *Spec) Words(home *ir.Buffer) *ir.Buffer {
	if words := s.words[home]; words != nil {
		return words
	}
	words, last, blocks := *home, len(home.Shape)-1, 1
	if home.Type.Size()%4 != 0 && s.IsMultiple(home.Shape[last], 2*home.Type.Block()) {
		blocks = 2
	}
	words.Type, words.Boundary, words.Named, words.Shape = plan.U32, nil, nil, slices.Clone(home.Shape)
	if blocks*home.Type.Size()%4 != 0 {
		words.Type = plan.U16
	}
	words.Shape[last] = s.Times(s.Quo(home.Shape[last], s.Int(int64(blocks*home.Type.Block()))), blocks*home.Type.Size()/words.Type.Size())
	s.words[home], s.ranks[&words] = &words, len(s.ranks)
	return &words
}

// AllWords gives each home that Words has been asked for, and the result.
func (s *Spec) AllWords() iter.Seq2[*ir.Buffer, *ir.Buffer] { return maps.All(s.words) }

// IsMultiple reports whether an extent is a multiple of k: by its form, or since the spec requires extent % n == 0.
func (s *Spec) IsMultiple(extent *ir.Expr, k int) bool {
	var implies func(holds *ir.Expr) bool
	implies = func(holds *ir.Expr) bool {
		if holds.Op == ir.OpLogicalAnd {
			return slices.ContainsFunc(holds.Args, implies)
		}
		if holds.Op != ir.OpEq || !holds.Args[1].IsInt(0) || holds.Args[0].Op != ir.OpRem {
			return false
		}
		n, fixed := holds.Args[0].Args[1].Int()
		return fixed && n != 0 && n%int64(k) == 0 && holds.Args[0].Args[0] == extent
	}
	return s.MultipleOf(extent, k) || slices.ContainsFunc(s.Source.Requires, func(r ir.Requirement) bool { return implies(r.Holds) })
}
