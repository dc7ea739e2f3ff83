package analysis

import (
	"slices"

	"github.com/kiln/kiln/gen/internal/ir"
)

// Twins returns the two indexes of a pair, where an axis is blocks of twice apart points and each point of a block's first half
// is paired with its like in the second. Rotary embeddings pair neighbours, or the halves of a head.
func (a Analyzer) Twins(block, within *ir.Expr, apart int) [2]*ir.Expr {
	first := a.Add(a.Times(block, 2*apart), within)
	return [2]*ir.Expr{first, a.Plus(first, apart)}
}

// TwinsApart returns a distance at which the points of an axis form Twins that need nothing from outside their pair, or 0.
// Own has what a load reads if it stays at its point, or nil for a load that may read anywhere.
//
//	y[d] = x[d] * c + x[d ^ 32] * s    reads x in twins that are 32 apart
func (a Analyzer) TwinsApart(axis ir.Range, exprs []*ir.Expr, own func(load *ir.Expr) []*ir.Expr) int {
	const longest = 1024
	extent, fixed := a.Fixed([]ir.Range{axis})
	if !fixed || extent > longest {
		return 0
	}
	// Only a final builder sees through the spec's own divisions.
	a.Builder = a.Final()
	index := func(name string, extent int) *ir.Expr {
		if extent == 1 {
			return a.Int(0)
		}
		return a.Index(name, a.Int(0), a.Int(int64(extent)))
	}
	for apart := 1; 2*apart <= extent; apart++ {
		if extent%(2*apart) != 0 {
			continue
		}
		twins := a.Twins(index("block", extent/(2*apart)), index("within", apart), apart)
		first, second := a.At([]ir.Range{axis}, twins[:1]), a.At([]ir.Range{axis}, twins[1:])
		if !slices.ContainsFunc(Loads(slices.Concat(first.All(exprs), second.All(exprs))...), func(load *ir.Expr) bool {
			subs := own(load)
			return subs != nil && !slices.Equal(load.Args, first.All(subs)) && !slices.Equal(load.Args, second.All(subs))
		}) {
			return apart
		}
	}
	return 0
}
